// options: --entry evaluate --static node
// The static data is on the heap and the stack, has function pointers, and ends at a page that cannot be read.
struct node { long (*apply)(const struct node *, long); const struct node *next; const char *text; long *counter; };

long evaluate(const struct node *node, long x) { return node ? evaluate(node->next, node->apply(node, x)) : x; }

long hash(const struct node *node, long x)
{
    for (const char *c = node->text; *c; c++)
        x = x * 31 % 1000003 + *c;
    return x == -1 ? node->text[100] : x;
}

static long tally(const struct node *node, long x) { return x + ++*node->counter; }

long (*const handlers[])(const struct node *, long) = { hash, tally };

#ifdef DRIVER
#include <sys/mman.h>

#include "driver.h"

static long unanalyzed(const struct node *node, long x) { return x * 2 + !node->next; }

int main(void)
{
    char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(pages + 4096, 4096, PROT_NONE));
    long *counter = calloc(1, sizeof *counter);
    struct node *last = malloc(sizeof *last), first = { hash, last, strcpy(pages + 4092, "abc"), 0 };
    *last = (struct node){ tally, 0, 0, counter };

    rts_evaluate_fn version = SPECIALIZE(evaluate, &first);
    for (long x = 0; x < 5; x++) {
        long got = version(x);
        CHECK(*counter == x + 1);
        *counter = x;
        CHECK(got == evaluate(&first, x));
    }

    struct node foreign = { unanalyzed, &(struct node){ hash, 0, "z", 0 }, 0, 0 };
    CHECK(rts_evaluate(&foreign)(21) == evaluate(&foreign, 21));

    // A fully specialized version never looks at the text again.
    struct node alone = { hash, 0, first.text, 0 };
    long expected = evaluate(&alone, 5);
    version = SPECIALIZE(evaluate, &alone);
    CHECK(!munmap(pages, 8192) && version(5) == expected);
}
#endif
