#include <stdio.h>

static int calls;
static int next(void) { return ++calls; }
static long wide_square(long x) { return x * x; }
static int old_minus(int a, int b) { return a - b; }
static int subtract_from(int b, int a) { return a - b; }
static const char *old_name(int x) { return x ? "yes" : "no"; }
static int same(int x) { return x; }

static int unwrapped(int x) { do { int y = 2; x += y; } while (0); return x; } // => { int y = 2; x += y; return x; }
static int leaves(int x) { while (x < 9) { do { if (x) break; } while (0); x++; } return x; } // skipped: a `break`
static int hides(int x) { { do { int x = 2; calls += x; } while (0); return x; } } // skipped: scope of a declaration
static int dead(int x) { if (0) x++; return x; } // => { return x; }
static int entered(int x) { switch (x) { case 0: if (0) { case 1: x = 7; } } return x; } // skipped: a label
static int counts(int x) { for (; x < 9; x++) calls++; return x; } // => while (x < 9) { calls++; x++; }
static int goes_on(int x) { for (; x < 9; x++) if (x) continue; return x; } // skipped: `continue`
static long exact(long x) { return wide_square(x); } // => return x * x;
static long overflows(int x) { return wide_square(x); } // skipped: compute in `int`
static int apart(int x) { return old_minus(next(), x); } // => subtract_from(x, next())
static int ordered(void) { return old_minus(next(), next()); } // skipped: swap
static int observed(void) { return old_minus(next(), calls); } // skipped: swap
static const char *truncated(int x) { return old_name(x); } // skipped: not declared
static int bracketed(int x) { return same(x + 1); } // => return (x + 1);

int main(void)
{
    int (*all[])(int) = {unwrapped, leaves, hides, dead, entered, counts, goes_on, apart, bracketed};
    for (unsigned i = 0; i < sizeof all / sizeof *all; i++) {
        printf("%d\n", all[i](1));
    }
    printf("%ld %ld %s\n", exact(100000), overflows(100000), truncated(1));
    printf("%d\n", ordered());
    printf("%d\n", observed());
    return 0;
}
