/* Matches whose meaning depends on the code around them. Returns 0 when all is well. */
#include <stdlib.h>

static unsigned char low(int x) { return x; }
static int sum(int a, int b) { return a + b; }
static void trace(void) {}

static long returned(int i) { return i + 0u; } // skipped: from `unsigned int` to `int`
static double added(int i) { return (i + 0u) + 1.0; } // skipped: from `unsigned int` to `int`
static int same_bits(int i) { return i + 0u; } // => return i;
static long same_value(int i) { return i + 0L; } // => return i;
static int narrowed(int i) { return low(i); } // skipped: from `unsigned char` to `int`
static int *first(void) { return (int *)malloc(8); } // => return malloc(8);
static int *second(void) { return (int *)malloc(8) + 1; } // skipped: from `int *` to `void *`

static int old_limit = 3, limit = 3;
static int renamed(void) { { int limit = 0; (void)limit; } return old_limit; } // => return limit;
static int captured(int limit) { return old_limit + limit; } // skipped: a local `limit`
static int unrelated(void) { int old_limit = 1; return old_limit; } // skipped: a local `old_limit`

static int configured(int n, char *p)
{
#ifdef VERBOSE
    if (n > 1)
#endif
        trace(); // skipped: inactive `#if`
    if (p) free(p); // skipped: inactive `#if`
#ifdef VERBOSE
    else abort();
#endif
    return sum(n, 1) // => return (n + 1)
#ifdef DOUBLE
        * 2
#endif
        ;
}

int main(void)
{
    int right = returned(-1) > 0 && added(-2) > 0 && same_bits(-1) == -1 && same_value(-1) == -1;

    right = right && narrowed(257) == 1 && first() && (size_t)second() % 8 == 4;
    right = right && renamed() == 3 && captured(1) == 4 && unrelated() == 1;
    return !(right && configured(1, 0) == 2);
}
