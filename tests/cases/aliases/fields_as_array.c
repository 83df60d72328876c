/* The members of a struct are walked as an array, or found by a table of offsets. */
#include "checks.h"

struct triple { int *x, *y, *z; };
static const size_t offsets[] = { offsetof(struct triple, x), offsetof(struct triple, z) };
static int a, b, c, other;

int main(int count, char **words) {
    struct triple triple = { &a, &b, &c };
    MAYALIAS((&triple.x)[2], &c);
    int **cursor = &triple.z;
    cursor--;
    MAYALIAS(*cursor, &b);
    MAYALIAS(*(int **)((char *)&triple + offsets[count]), &c);
    MAYALIAS(*(int **)((char *)&triple + (size_t)&((struct triple *)0)->y), &b);
    NOALIAS(*cursor, &other);
    NOALIAS(triple.x, &b);
    int *grid[3][3] = { [2][1] = &a }, **flat = grid[0];
    MAYALIAS(flat[7], &a);
}
