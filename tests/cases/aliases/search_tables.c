/* The C library keeps addresses in its trees, hash table and queues. */
#include "checks.h"

#include <search.h>

static int a, b, other;
struct link { struct link *next, *previous; };

static int compare(const void *left, const void *right) { return (left > right) - (left < right); }

static int compare_targets(const void *left, const void *right) {
    MAYALIAS(*(int *const *)right, &a);
    return compare(*(int *const *)left, *(int *const *)right);
}

int main(void) {
    void *root = NULL;
    tsearch(&a, &root, compare);
    MAYALIAS(*(int **)tfind(&a, &root, compare), &a);
    hcreate(4);
    hsearch((ENTRY){ "key", &b }, ENTER);
    MAYALIAS(hsearch((ENTRY){ "key", NULL }, FIND)->data, &b);
    NOALIAS(hsearch((ENTRY){ "key", NULL }, FIND)->data, &other);
    int *sorted[] = { &a }, *key = &a;
    MAYALIAS(bsearch(&key, sorted, 1, sizeof key, compare_targets), sorted);
    struct link first, second;
    insque(&first, NULL);
    insque(&second, &first);
    MAYALIAS(first.next, &second);
}
