/* Library functions are called through pointers. */
#include "checks.h"

static int a, other;
static struct { void *(*allocate)(size_t); void *(*copy)(void *, const void *, size_t); } hooks = { malloc, memcpy };

int main(void) {
    int *from = &a, **to = hooks.allocate(8), **second = hooks.allocate(8);
    MAYALIAS(hooks.copy(to, &from, sizeof from), to);
    MAYALIAS(*to, &a);
    NOALIAS(*to, &other);
    NOALIAS(to, second);
}
