// options: --entry divide --static divisor
// A known divisor becomes shifts or a multiplication, in every width and sign.
void divide(long divisor, long x, long *out)
{
    out[0] = x / divisor, out[1] = x % divisor;
    out[2] = (unsigned long)x / divisor, out[3] = (unsigned long)x % divisor;
    if ((int)divisor != 0 && (int)divisor != -1) {
        out[4] = (int)x / (int)divisor, out[5] = (int)x % (int)divisor;
        out[6] = (unsigned)x / (unsigned)divisor, out[7] = (unsigned)x % (unsigned)divisor;
    }
    out[8] = (unsigned long)x * divisor, out[9] = (unsigned)x * (unsigned)divisor;
}

#ifdef DRIVER
#include <limits.h>

#include "driver.h"

static unsigned long state = 1;

static long any(void)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return (long)state >> (state >> 20) % 64;
}

int main(void)
{
    const long edges[] = { 1, 2, 3, 7, 10, -2, -7, 641, INT_MAX, INT_MIN, 1L << 31, UINT_MAX, 1L << 62, LONG_MAX, LONG_MIN };
    const int count = sizeof edges / sizeof *edges;
    for (int i = 0; i < (IS_JIT ? 400 : 3); i++) {
        long divisor = i < count ? edges[i] : any();
        if (divisor == 0 || divisor == -1)
            continue;
        rts_divide_fn version = SPECIALIZE(divide, divisor);
        for (int j = 0; j < 300; j++) {
            long x = j < count ? edges[j] : j % 2 ? any() : (long)((unsigned long)(any() / divisor * divisor) - j % 4 / 2);
            long got[10] = { 0 }, expected[10] = { 0 };
            version(x, got), divide(divisor, x, expected);
            CHECK(!memcmp(got, expected, sizeof got));
        }
        rts_divide_release(version);
    }
}
#endif
