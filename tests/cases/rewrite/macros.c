#include <assert.h>
#include <stddef.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define COUNT(n) do { total += (n); } while (0)
#define AS(type, value) ((type)(value))
#define SAME(x) x
#define BOTH(x) ((x) + 2 * x)
#define DOUBLE(x) ((x) + (x))
#define PADDED(x) ((x) + 0)
#define NOTHING
#define ZERO (0)
#define SUM 1 + 2

static int total;
static int smaller(int a, int b) { return a < b ? a : b; }
static void count(int n) { total += n; }

static int null(char *p) { return p + 1 == NULL; } // => return !(p + 1);
static int other_zero(char *p) { return p == 0; }
static int by_value(int x) { return x + ZERO; } // => return x;
static int used(int x) { return MIN(x + 1, 3); } // => return smaller(3, x + 1);
static int within(int x) { return MIN(MIN(x, 2), x + 0); } // => return smaller(x, smaller(2, x));
static int stepped(int x) { return MIN(x++, 3); } // skipped: side effect
static void statement(int x) { if (x) COUNT(x); else COUNT(7); } // => if (x) count(x); else count(7);
static int typed(int x) { return AS(unsigned char, x + 1); } // => return (unsigned char)(x + 1);
static int whole_use(int x) { return SAME(x) + 0; } // => return SAME(x);
static int copies(int x) { return DOUBLE(x + 0); } // => return DOUBLE(x);
static int unlike(int x) { return BOTH(x + 0) + SUM; } // skipped: reads the same text differently
static int body(int x) { return PADDED(x); } // skipped: body of a macro
static int asserted(int x) { assert(x + 0); return x; } // skipped: `#` or `##`
static int empty(int x) { return x + NOTHING 0; } // skipped: drop the macro `NOTHING`
#if 0
static int inactive(int x) { return x + 0; }
#endif

int main(void)
{
    statement(0);
    int sum = null("a") + other_zero("a") + by_value(1) + used(5) + within(1) + stepped(1) + total + typed(256);
    return sum + whole_use(1) + copies(1) + unlike(1) + body(1) + asserted(1) + empty(1) != 27;
}
