/* A list is copied, passed on, kept in a struct, and filled through a function pointer. */
#include "checks.h"

#include <stdarg.h>

struct reader { va_list list; };
static int a, b, other;

static int *next(va_list list) { return va_arg(list, int *); }
static int *next_of(struct reader *reader) { return va_arg(reader->list, int *); }

static void assign(int count, ...) {
    va_list list;
    struct reader reader;
    va_start(list, count);
    va_copy(reader.list, list);
    MAYALIAS(next(list), &a);
    MAYALIAS(next_of(&reader), &a);
    *va_arg(reader.list, int **) = &b;
    va_end(reader.list);
    va_end(list);
}

int main(void) {
    void (*through)(int, ...) = assign;
    int *result;
    through(2, &a, &result);
    MAYALIAS(result, &b);
    NOALIAS(result, &other);
}
