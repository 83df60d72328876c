/* Many callbacks, each with a context of its own type, are passed in place of `...`. */
#include "checks.h"
#include <stdarg.h>

static void *(*callback)(void *);
static void set_option(int option, ...) {
    va_list list;
    va_start(list, option);
    callback = va_arg(list, void *(*)(void *));
    va_end(list);
}

#define EACH(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j)
#define DEFINE(name) struct name { int unused; } name; static void *on_##name(struct name *context) { return &name; }
#define SET(name) set_option(0, on_##name);
EACH(DEFINE)

int main(void) {
    EACH(SET)
    MAYALIAS(callback(NULL), &j);
}
