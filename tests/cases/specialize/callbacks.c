// options: --entry f --static n=5
// The library calls back into the program, which reads and writes what the entry knew.
#include <stdlib.h>

int direction, comparisons;

static int order(const void *a, const void *b)
{
    comparisons = 1;
    return direction * (*(const int *)a - *(const int *)b);
}

int f(int n, int d)
{
    int cells[n];
    for (int i = 0; i < n; i++)
        cells[i] = i * 7 % n;
    direction = -1;
    comparisons = 0;
    cells[1] = d;
    qsort(cells, n, sizeof *cells, order);
    return cells[0] * 100 + cells[n - 1] * 10 + comparisons;
}

#ifdef DRIVER
SPECIALIZED(int, f, (int d), (5, d))
int main(void) { printf("%d %d\n", f_spec(-3), f_spec(8)); }
#endif
