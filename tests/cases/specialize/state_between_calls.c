// options: --entry next --static 'g=new_generator(7, 5)' --gone multiplier
// A static cell that the entry writes keeps its value from call to call, also when it is written late or indirectly.
#include <stdlib.h>

struct generator { unsigned multiplier, state, history[4]; unsigned *favourite; };

struct generator *new_generator(unsigned multiplier, unsigned seed)
{
    struct generator *g = calloc(1, sizeof *g);
    g->multiplier = multiplier;
    g->state = seed;
    g->favourite = calloc(1, sizeof(unsigned));
    return g;
}

unsigned next(struct generator *g, unsigned d)
{
    unsigned local = 0, result = g->state + g->history[2] + *g->favourite;
    g->history[d & 3] += d;
    if (d > 1)
        g->state = g->state * g->multiplier + 1;
    *(d & 1 ? g->favourite : &local) += 3;
    return result + local;
}

#ifdef DRIVER
static struct generator *shared;
SPECIALIZED(unsigned, next, (unsigned d), (shared, d))
int main(void)
{
    shared = new_generator(7, 5);
    for (unsigned d = 0; d < 9; d++)
        printf("%u\n", next_spec(d));
}
#endif
