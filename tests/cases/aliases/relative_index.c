/* The distance between two objects indexes an array, or is subtracted. */
#include "checks.h"

static char base[16], target[16], second[16], third[16];

int main(void) {
    intptr_t distance = (intptr_t)target - (intptr_t)base;
    MAYALIAS(&base[distance], target);
    ptrdiff_t back = second - third;
    MAYALIAS(second - back, third);
}
