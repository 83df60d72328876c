/* Blocks are reused through a list that is threaded through them. */
#include "checks.h"

union block { union block *next; struct { long number; int *pointer; } used; };
static union block pool[4], *available;
static int a, other;

static void release(void *block) {
    *(void **)block = available;
    available = block;
}

static void *acquire(void) {
    union block *block = available;
    if (!block) return malloc(sizeof *block);
    available = block->next;
    return block;
}

int main(void) {
    release(&pool[2]);
    union block *first = acquire(), *fresh = acquire();
    MAYALIAS(first, &pool[2]);
    fresh->used.pointer = &a;
    release(fresh);
    union block *again = acquire();
    MAYALIAS(again, fresh);
    MAYALIAS(again->used.pointer, &a);
    NOALIAS(again->used.pointer, &other);
}
