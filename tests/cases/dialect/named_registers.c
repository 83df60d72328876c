/* A variable in a named register reaches assembly in that register. */
#include <assert.h>

#ifdef __x86_64__
static long difference(long left, long right) {
    register long first __asm__("r10") = left;
    register long second __asm__("r8") = right;
    register long result __asm__("r9");
    __asm__("mov %%r10, %%r9; sub %%r8, %%r9" : "=r"(result) : "r"(first), "r"(second));
    __asm__("inc %%r10" : "+r"(first));
    return result * 100 + first;
}
#else
static long difference(long left, long right) { return (left - right) * 100 + left + 1; }
#endif

int main(void) {
    assert(difference(7, 4) == 308);
    return 0;
}
