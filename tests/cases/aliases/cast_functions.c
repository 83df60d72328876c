/* Functions are called through another type, through `void *`, and without a prototype. */
#include "checks.h"

struct shape { int *(*name)(struct shape *); };
struct circle { int *(*name)(struct circle *); int *label; };
static int a, b, c, other;

static int *circle_name(struct circle *circle) { return circle->label; }
static int *first(int *pointer) { return pointer; }
static int *second(int *pointer) { return pointer; }
static uintptr_t number(uintptr_t bits) { return bits; }

int main(void) {
    struct circle circle = { circle_name, &a };
    struct shape *shape = (struct shape *)&circle;
    MAYALIAS(shape->name(shape), &a);
    void *untyped = (void *)first;
    MAYALIAS(((void *(*)(void *, int))untyped)(&b, 0), &b);
    void (*generic)(void) = (void (*)(void))second;
    MAYALIAS(((int *(*)(int *))generic)(&c), &c);
    NOALIAS(((int *(*)(int *))generic)(&c), &other);
    MAYALIAS(((int *(*)(int *))number)(&a), &a);
}
