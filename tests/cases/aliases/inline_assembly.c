/* Assembly moves an address from one operand to another. */
#include "checks.h"

static int a, b;

int main(void) {
    int *out, *hidden = &b;
    __asm__("" : "=r"(out) : "0"(&a));
    MAYALIAS(out, &a);
    __asm__ volatile("" : "+r"(hidden) : : "memory");
    MAYALIAS(hidden, &b);
    MAYALIAS(__builtin_assume_aligned(&a, 4), &a);
    MAYALIAS((void *)__builtin_expect((long)&b, 0), &b);
}
