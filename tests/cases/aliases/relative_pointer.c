/* A field holds the distance to another object, and a moved block's pointers are rebased. */
#include "checks.h"

struct reference { ptrdiff_t distance; };
static int a, other;

static void set(struct reference *reference, void *target) { reference->distance = (char *)target - (char *)reference; }
static void *get(struct reference *reference) { return (char *)reference + reference->distance; }

int main(void) {
    static struct reference reference;
    set(&reference, &a);
    MAYALIAS(get(&reference), &a);
    NOALIAS(get(&reference), &other);

    long *old = malloc(32), *new = malloc(32), *cursor = old + 2;
    ptrdiff_t moved_by = new - old;
    MAYALIAS(cursor + moved_by, new + 2);
    MAYALIAS(new + (cursor - old), new + 2);
    NOALIAS(new + (cursor - old), old + 2);
}
