/* Arrays of arrays are walked flat, by rows, backwards, and with lengths known only at run time. */
#include "checks.h"

static int a, b, c;
static int *grid[3][4];
static void put(int rows, int columns, int *cells[rows][columns]) { cells[rows - 1][columns - 1] = &b; }

int main(int count, char **words) {
    grid[2][1] = &a;
    MAYALIAS((&grid[0][0])[8 + count], &a);
    MAYALIAS((*(grid + 2))[1], &a);
    put(3, 4, grid);
    MAYALIAS((*(&grid + 1))[-1][3], &b);
    struct { int *first; struct { int *left, *right; } pairs[2][2]; int *last; } block = { .last = &c };
    MAYALIAS(*(int **)(&block.pairs + 1), &c);
    MAYALIAS(*(int **)(block.pairs + 2), &c);
    MAYALIAS(*(int **)&block.pairs[2 * count], &c);
}
