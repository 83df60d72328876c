/* The methods of a table have many types, and are called by offset or as an array. */
#include "checks.h"

#define EACH(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j)
#define DEFINE(name) struct name { int unused; } name; static void *on_##name(struct name *self) { return &name; }
#define MEMBER(name) void *(*name)(struct name *);
#define NAME(name) on_##name,
EACH(DEFINE)
static struct methods { EACH(MEMBER) } methods = { EACH(NAME) };

typedef void *(*slot)(void *);
typedef void *(*entry)(char *);
static void *by_offset(size_t offset) { return (*(slot *)((char *)&methods + offset))(NULL); }
static void *by_index(int index) { return ((entry *)&methods)[index](NULL); }

int main(void) {
    MAYALIAS(by_offset(offsetof(struct methods, c)), &c);
    MAYALIAS(by_index(4), &e);
}
