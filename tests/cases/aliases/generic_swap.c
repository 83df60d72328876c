/* Generic code swaps, reverses and rotates elements of a size that it is told. */
#include "checks.h"

static void swap(void *left, void *right, size_t size) {
    unsigned char spare[size];
    memcpy(spare, left, size), memcpy(left, right, size), memcpy(right, spare, size);
}
static void swap_halves(uint32_t *left, uint32_t *right, size_t count) {
    while (count--) { uint32_t spare = *left; *left++ = *right, *right++ = spare; }
}
struct __attribute__((packed)) entry { char tag; int *value; short more; };

int main(void) {
    int a, b, c, d;
    struct entry entries[3] = { { 0, &a }, { 1, NULL }, { 2, &b } }, single = { 0 };
    swap(&entries[2], &single, sizeof single);
    MAYALIAS(single.value, &b);
    struct { long key; int *value; } left = { 0, &c }, right = { 1, &d };
    swap_halves((uint32_t *)&left, (uint32_t *)&right, sizeof left / 4);
    MAYALIAS(left.value, &d);
    char wire[32];
    memcpy(wire + 3, &entries[0], sizeof single);
    int *value;
    memcpy(&value, wire + 4, sizeof value);
    MAYALIAS(value, &a);
}
