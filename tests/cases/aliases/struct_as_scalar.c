/* A struct of one pointer travels in the register of a pointer, as does a transparent union. */
#include "checks.h"

struct handle { int *target; };
typedef union { int *number; char *text; } either __attribute__((transparent_union));
static int a, b, c;

static int *unwrap(struct handle handle) { return handle.target; }
static int *identity(int *pointer) { return pointer; }
static int *number_of(either value) { return value.number; }

int main(void) {
    int *(*as_pointer)(int *) = (int *(*)(int *))unwrap;
    MAYALIAS(as_pointer(&a), &a);
    struct handle (*as_handle)(struct handle) = (struct handle (*)(struct handle))identity;
    MAYALIAS(as_handle((struct handle){ &b }).target, &b);
    MAYALIAS(number_of(&c), &c);
}
