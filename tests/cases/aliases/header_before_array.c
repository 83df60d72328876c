/* A header lies before an array member, and is as large as one of its elements. */
#include "checks.h"

struct header { void *owner; };
struct vector { struct header header; void *items[4]; };
static struct header *header_of(void **items) { return (struct header *)items - 1; }

int main(void) {
    int b;
    struct vector *vector = malloc(sizeof *vector);
    vector->header.owner = &b;
    MAYALIAS(header_of(vector->items)->owner, &b);
}
