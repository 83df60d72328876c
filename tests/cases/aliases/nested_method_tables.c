/* Derived method tables repeat the members of a base that nests them in a struct and an array. */
#include "checks.h"

struct base { struct { void *(*make)(struct base *); } head; void *(*more[1])(struct base *, int); };
#define EACH(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j)
#define DEFINE(name) \
    static int name##1, name##2; \
    struct name { void *(*make)(struct name *), *(*more)(struct name *, int); }; \
    static void *make_##name(struct name *self) { return &name##1; } \
    static void *more_##name(struct name *self, int count) { return &name##2; } \
    static struct name name = { make_##name, more_##name };
#define ADDRESS(name) &name,
EACH(DEFINE)
static void *classes[] = { EACH(ADDRESS) };

int main(int count, char **words) {
    struct base *class = classes[count];
    MAYALIAS(class->head.make(class), &b1);
    MAYALIAS(class->more[0](class, 0), &b2);
}
