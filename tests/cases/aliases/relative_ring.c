/* One helper makes the self-relative links of a ring, so both ends of its distance have the same targets. */
#include "checks.h"

struct node { ptrdiff_t next; };
static struct node a, b, c;
static void join(struct node *from, struct node *to) { from->next = (char *)to - (char *)from; }

static long d, e;
static void aim(long *slot, void *target) { *slot = (intptr_t)target - (intptr_t)slot; }

int main(void) {
    join(&a, &b), join(&b, &c), join(&c, &a);
    MAYALIAS((char *)&a + a.next, &b);
    aim(&d, &e), aim(&e, &d);
    MAYALIAS((char *)&d + d, &e);
}
