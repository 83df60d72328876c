/* A pointer moves through an array by a constant number of bytes, and is then indexed. */
#include "checks.h"

static int a, b;
static int *items[4] = { &a, NULL, NULL, &b };

int main(void) {
    int **second = (int **)((char *)items + sizeof *items);
    MAYALIAS(second[-1], &a);
    struct { int *before, *items[2]; } block = { NULL, { &a, &b } };
    int **last = &block.items[1], **first = (int **)((char *)last - sizeof *last);
    MAYALIAS(first[1], &b);
}
