/* Many classes have method tables of their own type, which are all called as those of the base. */
#include "checks.h"

struct methods { int *(*label)(void *); };
#define CLASS(name) \
    struct name { const void *methods; int *label; }; \
    static int *name##_label(struct name *self) { return self->label; } \
    static const struct { int *(*label)(struct name *); } name##_methods = { name##_label };
CLASS(c0) CLASS(c1) CLASS(c2) CLASS(c3) CLASS(c4) CLASS(c5) CLASS(c6) CLASS(c7) CLASS(c8) CLASS(c9)
static int a;

static int *no_label(void *self) { return NULL; }
static const struct methods base_methods = { no_label };
static const void *classes[] = {
    &c0_methods, &c1_methods, &c2_methods, &c3_methods, &c4_methods, &c5_methods,
    &c6_methods, &c7_methods, &c8_methods, &c9_methods, &base_methods,
};

int main(int count, char **words) {
    struct c1 object = { classes[count], &a };
    const struct methods *methods = object.methods;
    MAYALIAS(methods->label(&object), &a);
}
