/* An address is a script's number: it is rounded, split, printed and parsed as a double. */
#include "checks.h"
#include <math.h>

int main(void) {
    int a, b, c, d;
    volatile double number = (uintptr_t)&a;
    MAYALIAS((void *)(uintptr_t)floor(fabs(number) + 0.25), &a);
    char text[40];
    snprintf(text, sizeof text, "%.0f", (double)(uintptr_t)&b);
    union { uintptr_t bits; void *address; } cell = { strtod(text, NULL) };
    MAYALIAS(cell.address, &b);
    int exponent;
    double fraction = frexp((uintptr_t)&c, &exponent);
    cell.bits = ldexp(fraction, exponent);
    MAYALIAS(cell.address, &c);
    ldiv_t parts = ldiv((long)&d, 1000);
    cell.bits = parts.quot * 1000 + parts.rem;
    MAYALIAS(cell.address, &d);
}
