/* A list's links lie within its items, and some point to the previous link's field. */
#include "checks.h"

#include <sys/queue.h>

struct item { int *name; TAILQ_ENTRY(item) link; int *value; };
TAILQ_HEAD(items, item);
struct ring { struct ring *next; };
struct task { int *name; struct ring ring; int *result; };
static int a, b, c, d;

int main(void) {
    struct items items = TAILQ_HEAD_INITIALIZER(items);
    struct item first = { .name = &a, .value = &b }, second = { .name = &a, .value = &b };
    TAILQ_INSERT_TAIL(&items, &first, link);
    TAILQ_INSERT_TAIL(&items, &second, link);
    MAYALIAS(TAILQ_LAST(&items, items), &second);
    MAYALIAS(TAILQ_PREV(&second, items, link)->value, &b);
    NOALIAS(TAILQ_FIRST(&items)->value, &a);

    struct task task = { &c, { NULL }, &d };
    struct ring head = { &task.ring };
    struct task *owner = (struct task *)((uintptr_t)head.next - offsetof(struct task, ring));
    MAYALIAS(owner->result, &d);
    NOALIAS(owner->result, &c);
}
