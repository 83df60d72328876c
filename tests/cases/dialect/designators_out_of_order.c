/* A later initializer overrides an earlier one, in whatever order the designators come. */
#include <stdio.h>

static struct { int left, right; } pairs[] = {1, 2, [3].right = 3, [1] = {4, 5}, 6, [3].left = 7, [1].left = 8, [0] = {9}};
static char letters[6] = {[4] = 'e', [0 ... 4] = '-', [2] = 'c', [0] = 'a'};
static union { int number; char first; } last = {.first = 1, .number = 2};

int main(void) {
    for (unsigned i = 0; i < sizeof pairs / sizeof *pairs; i++) printf("%d,%d ", pairs[i].left, pairs[i].right);
    printf("%s %d\n", letters, last.number);
    return 0;
}
