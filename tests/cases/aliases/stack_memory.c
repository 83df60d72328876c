/* Addresses are kept in `alloca` blocks, variable-length arrays and compound literals. */
#include "checks.h"

#include <alloca.h>

static int a, b, other;

static int *corner(int size, int *grid[size][size]) { return grid[size - 1][size - 1]; }

int main(int count, char **words) {
    int **block = alloca(16), *grid[count + 1][count + 1];
    block[count] = &a;
    MAYALIAS(block[1], &a);
    grid[1][1] = &b;
    MAYALIAS(corner(2, grid), &b);
    NOALIAS(corner(2, grid), &other);
    NOALIAS(block, grid);
    MAYALIAS(({ int **literal = (int *[]){ &a, &b }; literal[1]; }), &b);
    MAYALIAS(words[0], *words);
    NOALIAS(words[0], &a);
}
