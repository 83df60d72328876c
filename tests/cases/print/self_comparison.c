/* Checks that a value fits another type, which lose their casts where the types are the same. */
int printf(const char *, ...);

typedef unsigned long size;

static size bounded(unsigned long n) { return (size)n != n ? 0 : n; }
static int fits(long n) { return (int)n == n; }
static int is_signed_alike(int n) { return (unsigned)n == (unsigned long)n; }
static int is_number(double x) { return (double)x == x; }

int main(void) {
    printf("%lu %d %d %d %d\n", bounded(7), fits(1), fits(1L << 40), is_signed_alike(-1), is_number(__builtin_nan("")));
    return 0;
}
