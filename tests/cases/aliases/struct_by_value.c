/* Structs are passed, returned, chosen and given to a variadic function whole. */
#include "checks.h"

#include <stdarg.h>

struct pair { int *left, *right; };
struct big { long padding[100]; struct pair pair; };
static int a, b, c;

static struct pair swap(struct pair pair) { return (struct pair){ pair.right, pair.left }; }
static struct big same(struct big big) { return big; }

static int *right_of(int count, ...) {
    va_list list;
    va_start(list, count);
    struct pair pair = va_arg(list, struct pair);
    va_end(list);
    return pair.right;
}

int main(int count, char **words) {
    struct pair pair = { &a, &b }, other = { &c, &c };
    MAYALIAS(swap(pair).left, &b);
    NOALIAS(swap(pair).left, &a);
    MAYALIAS((count ? pair : other).right, &b);
    struct big big = { .pair = pair };
    MAYALIAS(same(big).pair.left, &a);
    NOALIAS(same(big).pair.left, &b);
    MAYALIAS(right_of(1, pair), &b);
    struct pair (*through)(struct pair) = swap;
    MAYALIAS(through(pair).right, &a);
}
