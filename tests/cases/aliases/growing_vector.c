/* A vector of any type grows by macros, keeps its size before its items, and deletes by moving them. */
#include "checks.h"

struct header { size_t count, room; };
#define HEADER(items) ((struct header *)(items) - 1)
static void *grow(void *items, size_t size) {
    struct header *old = items ? HEADER(items) : NULL, *new = malloc(sizeof *new + 8 * size);
    new->count = 0;
    if (old) memcpy(new, old, sizeof *old + old->count * size);
    return new + 1;
}
#define PUSH(items, ...) (items = grow(items, sizeof *items), items[HEADER(items)->count++] = __VA_ARGS__)
struct triple { int *first, *second, *third; };

int main(void) {
    int a, b, c;
    struct triple *items = NULL;
    PUSH(items, (struct triple){ &a, NULL, NULL });
    PUSH(items, (struct triple){ NULL, &b, &c });
    PUSH(items, (struct triple){ NULL, NULL, NULL });
    MAYALIAS(items[0].first, &a);
    memmove(items, items + 1, (HEADER(items)->count - 1) * sizeof *items);
    MAYALIAS(items->third, &c);
}
