/* Arrays are indexed from one, from their middle, and past a union's shorter view. */
#include "checks.h"

int main(int count, char **words) {
    int a, b, c;
    struct { long before; int *items[4]; } block = { 0, { &a, NULL, NULL, &b } };
    int **from_one = block.items - 1, **middle = &block.items[2];
    MAYALIAS(from_one[count], &a);
    MAYALIAS(middle[count], &b);
    MAYALIAS(middle[-2], &a);
    union { int *all[4]; struct { int *x, *y, *rest[2]; }; } vector = { .rest = { NULL, &c } };
    MAYALIAS(vector.all[2 + count], &c);
    struct pair { int *left, *right; } *pairs = (struct pair *)block.items;
    MAYALIAS(pairs[count].right, &b);
    MAYALIAS((pairs + 1)->right, &b);
    int *(*rows)[2] = (int *(*)[2])block.items;
    MAYALIAS(rows[count][count], &b);
    MAYALIAS(rows[1][1], &b);
}
