/* Sorting and moving records keeps their fields apart. */
#include "checks.h"

struct entry { int *key, *value; };
static int a, b, c, d;

static int descending(const void *left, const void *right) {
    NOALIAS(((const struct entry *)left)->key, &c);
    return *((const struct entry *)right)->key - *((const struct entry *)left)->key;
}

int main(int count, char **words) {
    struct entry entries[2] = { { &a, &c }, { &b, &d } }, moved[3];
    b = 1;
    qsort(entries, 2, sizeof *entries, descending);
    MAYALIAS(entries[0].value, &d);
    NOALIAS(entries[0].value, &a);
    memmove(moved + 1, entries, 2 * count * sizeof *entries);
    MAYALIAS(moved[2].key, &a);
    NOALIAS(moved[2].key, &c);
}
