/* A type may be larger than any object, as long as only its size and offsets are used. */
#include <stddef.h>
#include <stdio.h>

#define QUARTER ((size_t)1 << (8 * sizeof(size_t) - 2))

struct vast { char low[QUARTER]; unsigned flag : 3; char high[QUARTER / 2]; long last; };
union either { struct vast vast; int small; };

static long *last_of(struct vast *base) { return &base->last; }

int main(void)
{
    static char origin;
    printf("%zx %zx %zx\n", sizeof(struct vast), sizeof(union either), offsetof(struct vast, high));
    printf("%zx\n", (size_t)last_of((struct vast *)&origin) - (size_t)&origin);
    return 0;
}
