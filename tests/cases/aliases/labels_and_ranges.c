/* The addresses of labels, and initializers with ranges, nested literals and a flexible array. */
#include "checks.h"

static int a, b, c;
static int *ranged[8] = { [2 ... 5] = &a };
static struct { int **inner; } nested = { (int *[]){ NULL, &b } };
static struct { int count; int *items[]; } flexible = { 3, { NULL, NULL, &c } };

int main(int count, char **words) {
    MAYALIAS(ranged[4], &a);
    MAYALIAS(nested.inner[1], &b);
    MAYALIAS(flexible.items[2], &c);
    static void *labels[] = { &&one, &&two };
    void *label = labels[count];
    MAYALIAS(label, &&two);
    goto *label;
one:
two:
    return 0;
}
