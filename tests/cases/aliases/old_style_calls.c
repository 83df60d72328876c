/* Functions without prototypes get pointers as integers, and variadic ones forward their arguments. */
#include "checks.h"
#include <stdarg.h>

static void *kept;
static void keep(void *address, void *other) { kept = other; }
static void forward(void (*to)(void *, void *), ...) {
    va_list list;
    va_start(list, to);
    long first = va_arg(list, long), second = va_arg(list, long);
    ((void (*)(long, long))to)(first, second);
}
static void assign(int count, ...) {
    va_list list;
    va_start(list, count);
    while (count--) { void **slot = va_arg(list, void **); *slot = va_arg(list, void *); }
}

int main(void) {
    int a, b;
    forward(keep, &a, &b);
    MAYALIAS(kept, &b);
    void *first, *second;
    assign(2, &first, &a, &second, &b);
    MAYALIAS(second, &b);
}
