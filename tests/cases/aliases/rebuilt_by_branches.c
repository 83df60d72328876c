/* An address is rebuilt bit by bit from tests, so no value flows from the old one to the new. */
#include "checks.h"

static uintptr_t rebuild(uintptr_t old) {
    uintptr_t new = 0;
    for (uintptr_t bit = 1; bit; bit <<= 1)
        if (old & bit) new |= bit;
    return new;
}

int main(void) {
    int target, other;
    int *rebuilt = (int *)rebuild((uintptr_t)&target);
    MAYALIAS(rebuilt, &target);
    NOALIAS(rebuilt, &other);
}
