/* The type-generic macros choose a function by the types of their arguments. */
#include <assert.h>
#include <tgmath.h>

int main(void) {
    volatile float quarter = 0.25f;
    volatile int nine = 9;
    double complex minus_four = -4.0;
    static_assert(sizeof sqrt(quarter) == sizeof(float), "");
    static_assert(sizeof sqrt(nine) == sizeof(double), "");
    static_assert(sizeof pow(quarter, nine) == sizeof(double), "");
    static_assert(sizeof pow(quarter, 2.0L) == sizeof(long double), "");
    static_assert(sizeof ldexp(quarter, nine) == sizeof(float), "");
    assert(sqrt(quarter) == 0.5f && sqrt(nine) == 3 && cimag(sqrt(minus_four)) == 2);
    assert(fabs(minus_four) == 4 && fabs(-quarter) == quarter && lround(quarter) == 0 && creal(nine) == 9);
    int exponent;
    assert(frexp(quarter, &exponent) == 0.5f && exponent == -1 && fma(quarter, 4, nine) == 10);
    return 0;
}
