#include <stdio.h>

struct bits { unsigned low : 3; int sign : 2; };
struct pair { int first, second; };
static int calls, cells[4], shared;

static int *next_cell(void) { return &cells[calls++ % 4]; }
static int change_shared(void) { return shared = 10; }
static int twice(int x) { return 2 * x; }
static int thrice(int x) { return 3 * x; }

static int loops(int n)
{
    int sum = 0, i, *p = &sum;
    for (i = 0; i < n; i++) /* odd ones only */ {
        if (i % 2 == 0) continue;
        sum += i;
    }
    for (int k = 0, step = 2; k < n; k += step) {
        int step = 7;
        *p += step;
    }
    do if (n == 3) continue; else sum ^= n; while (--n > 0);
    while (i--) sum++;
    switch (sum++ & 1) {
    case 0: sum = n++ ? 1 : sum; break;
    default: sum <<= 1 + 1;
    }
    return sum;
}

static int values(int x)
{
    unsigned char byte = 250;
    struct bits bits = {0, 0};
    struct pair one = {1, 2}, two;
    int a, b = (a = x, a + 1);
    int wrapped = (byte += 10), narrow = (bits.low = 13), old = bits.low-- - 9 < 0;
    *next_cell() += 2;
    (*next_cell())++;
    shared = 1;
    shared += change_shared();
    if (x > 1 && (b = b * 2) > 6) a -= b - 1;
    else if (x-- || a++) a *= b + 1; // both
    x && (b++, 1);
    a += (x ? twice : thrice)(b) + (two = one).second;
    return x > 0 ? a + b + wrapped /* kept */ + narrow + old : -shared;
}

int main(void)
{
    for (int x = 0; x < 5; x++)
        printf("%d %d\n", loops(x), values(x));
    printf("%d %d\n", calls, cells[0] + cells[1]);
    return 0;
}
