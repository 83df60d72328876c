// options: --entry walk --static 'value=tree()' --gone cons
// The low bit of a value tells a pair from a number.
#include <stdint.h>
#include <stdlib.h>

struct pair { uintptr_t first, rest; };

static uintptr_t cons(uintptr_t first, uintptr_t rest)
{
    struct pair *pair = malloc(sizeof *pair);

    *pair = (struct pair){ first, rest };
    return (uintptr_t)pair | 1;
}

uintptr_t tree(void) { return cons(2, cons(cons(8, 0), cons(6, 4))); }

int walk(uintptr_t value, int path)
{
    for (; path > 1 && value % 2; path >>= 1)
        value = path & 1 ? ((struct pair *)(value & ~(uintptr_t)1))->rest : ((struct pair *)(value ^ 1))->first;
    return value & 1 ? -1 : (int)(value >> 1);
}

#ifdef DRIVER
SPECIALIZED(int, walk, (int path), (tree(), path))
int main(void)
{
    for (int path = 1; path < 20; path++)
        printf("%d\n", walk_spec(path));
}
#endif
