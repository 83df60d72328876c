/* A list keeps the exclusive or of its neighbours, and a swap uses no third variable. */
#include "checks.h"

struct node { uintptr_t both; };

int main(void) {
    struct node a, b, c, other;
    a.both = (uintptr_t)&b, b.both = (uintptr_t)&a ^ (uintptr_t)&c, c.both = (uintptr_t)&b;
    struct node *second = (struct node *)a.both;
    MAYALIAS((void *)(second->both ^ (uintptr_t)&a), &c);
    NOALIAS(second, &other);
    int x, y, *p = &x, *q = &y;
    *(uintptr_t *)&p += (uintptr_t)q, q = (int *)((uintptr_t)p - (uintptr_t)q), *(uintptr_t *)&p -= (uintptr_t)q;
    MAYALIAS(p, &y);
    MAYALIAS(q, &x);
}
