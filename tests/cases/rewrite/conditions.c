#include <stdio.h>
#include <string.h>

typedef const char *text;
static int counter, first[2], second[2];

static int reads(void) { return counter; }
static int writes(void) { return counter++; }
static int scale(int x, int n) { return x * n; }
static size_t size(const void *p) { return strlen(p); }
static int old_zero(void) { return 0; }
static int old_sum(int a, int b) { return a + b; }
static int traced(int level, ...) { return level; }

static void apart(int *to, int *from) { memmove(to, from, 4); } // => memcpy(to, from, 4);
static void overlapping(int *to, int *from) { memmove(to, from, 4); }
static int pure_call(void) { return reads() * 0; } // => return 0;
static int impure_call(void) { return writes() * 0; } // skipped: drop a side effect
static void wide(long n) { printf("%ld\n", n * 0); } // skipped: from `long` to `int`
static long converted(long n) { return n * 0; } // => return 0;
static int compared(unsigned n) { return n * 0 > -1; } // skipped: from `unsigned int` to `int`
static unsigned halved(unsigned n) { return 1 + n / 2; } // => return 1 + (n >> 1);
static int rounded(int n) { return n / 2; }
static int scaled(int x) { return scale(x, 2 + 2) + scale(x, 5) + scale(x, x); } // => x * (2 + 2) + scale(x, 5) + scale(x, x);
static size_t sizes(text s) { return size(s) + size((void *)s); } // => strlen(s) + size((void *)s);
static int renamed(void) { return old_zero() + old_sum(0, 0); } // => traced(0) + traced(0, 0, 0);
static int keep_name(void) { return old_zero(); }
static int unrelated(int *p, int *q) { int v = *p; *q = 1; return v; } // => { *q = 1; return (int)*p; }
static int aliased(int *p, int *q) { int v = *p; *q = 2; return v; }
static int mentioned(int *p) { int v = *p; v++; return v; }

int main(void)
{
    apart(first, second);
    overlapping(first, first + 1);
    wide(converted(1));
    int sum = pure_call() + impure_call() + compared(1) + halved(4) + rounded(-3) + scaled(1) + sizes("ab");
    sum += renamed() + keep_name() + unrelated(first, second);
    sum += aliased(first, first);
    return sum + mentioned(first) != 19;
}
