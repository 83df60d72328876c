/* Addresses stand in initial data, as integers, with offsets, and behind other names. */
#include "checks.h"

struct node { struct node *next; int *values[2]; };
static int row[4], b, other, *early, *cleaned;
static struct node ring = { &ring, { row + 1, &b } };
static uintptr_t bits = (uintptr_t)&row[2] + 1;
static int **literal = (int *[]){ &b };
static char *inside = (char *)&ring + offsetof(struct node, values[1]);
int original;
extern int renamed __attribute__((alias("original")));

__attribute__((constructor)) static void start(void) { early = &b; }
static void clean(int **variable) { cleaned = *variable; }

int main(void) {
    MAYALIAS(ring.next->next->values[0], &row[1]);
    NOALIAS(ring.values[0], &b);
    MAYALIAS((void *)(bits - 1), &row[2]);
    MAYALIAS(*literal, &b);
    MAYALIAS(*(int **)inside, &b);
    MAYALIAS(early, &b);
    NOALIAS(early, &other);
    { int *scoped __attribute__((cleanup(clean))) = row; }
    MAYALIAS(cleaned, row);
    MAYALIAS(&renamed, &original);
}
