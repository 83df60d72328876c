// options: --entry build --static s
#include <stdlib.h>

struct box { int size, contents; };

static struct box *new_box(int size)
{
    struct box *box = malloc(sizeof *box);

    box->size = size;
    return box;
}

int build(int s, int d)
{
    struct box *only = calloc(1, sizeof *only), *several[2];
    int *sized = malloc(d), sum;

    sum = only->contents + 1; // static: only->contents + 1
    only->size = d;
    only->contents = d;
    only->size = s;
    sum += only->size + 1; // static: only->size + 1
    sum += only->contents + 2; // dynamic: only->contents + 2

    for (int i = 0; i < 2; i++)
        several[i] = new_box(d);
    several[0]->size = s;
    sum += several[1]->size + 1; // dynamic: several[1]->size + 1

    *sized = s;
    return sum + (*sized + 1); // dynamic: *sized + 1
}
