/* Addresses carry tags in their low and high bits, hide in a double, or are mixed with each other. */
#include "checks.h"

static int a, b, other;
struct node { uintptr_t both; int *label; };

int main(void) {
    uintptr_t tagged = (uintptr_t)&a | 1;
    MAYALIAS((void *)(tagged & ~(uintptr_t)3), &a);
    NOALIAS((void *)(tagged & ~(uintptr_t)3), &other);
    union { double number; uint64_t bits; } box = { .bits = 0x7ffc000000000000 | (uintptr_t)&b }, copy;
    copy.number = box.number;
    MAYALIAS((void *)(uintptr_t)(copy.bits << 16 >> 16), &b);
    struct node first = { 0, &a }, last = { 0, &b }, middle = { (uintptr_t)&first ^ (uintptr_t)&last, 0 };
    MAYALIAS(((struct node *)(middle.both ^ (uintptr_t)&first))->label, &b);
    uintptr_t hidden = -(uintptr_t)&a;
    MAYALIAS((void *)-hidden, &a);
    MAYALIAS((void *)((uintptr_t)&b / 4 * 4), &b);
}
