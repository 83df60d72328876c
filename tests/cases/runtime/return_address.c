// options: --entry caller --static s --static weight --static small
/* The entry finds the caller that the original would, and its arguments in their places. */
double sum;

__attribute__((noinline)) void *caller(long a, int s, double x, float weight, signed char small, long b, double y, long c)
{
    sum = a + 10 * s + 100 * b + 1000 * c + x * weight + y * small;
    return __builtin_return_address(0);
}

#ifdef DRIVER
#include "driver.h"

__attribute__((noinline)) static void *call(rts_caller_fn version)
{
    void *volatile address = version(1, 0.5, 2, 0.25, 3);
    return address;
}

int main(void)
{
    rts_caller_fn one = rts_caller(-4, 8, -2), other = rts_caller(5, 1, 1);
    CHECK(call(one) == call(other));
    call(one);
    CHECK(sum == 1 - 40 + 200 + 3000 + 4 - 0.5);
    CHECK(strstr(rts_caller_why(one), "generic: `caller` asks for"));
}
#endif
