// options: --entry f --static n=4
// What the entry allocates is made on every run, and a failure to allocate is still seen.
#include <stdlib.h>
#include <string.h>

struct box { int size; int *cells; struct box *next; };

struct box *f(int n, int d, long huge)
{
    int *scratch = calloc(n, sizeof *scratch);
    struct box *box = malloc(sizeof *box);
    void *volatile impossible = malloc(huge);

    if (!scratch || !box || impossible)
        abort();
    for (int i = 0; i < n; i++)
        scratch[i] += d * i;
    scratch = realloc(scratch, 2 * n * sizeof *scratch);
    box->size = n;
    box->next = NULL;
    box->cells = malloc(n * sizeof(int));
    memcpy(box->cells, scratch, n * sizeof(int));
    free(scratch);
    for (int i = 0; i < d; i++) {
        struct box *link = malloc(sizeof *link);
        *link = (struct box){ i, NULL, box };
        box = link;
    }
    return box;
}

#ifdef DRIVER
SPECIALIZED(struct box *, f, (int d, long huge), (4, d, huge))
int main(void)
{
    for (int d = 0; d < 3; d++)
        for (struct box *box = f_spec(d, -1), *next; box; free(box->cells), free(box), box = next)
            printf("%d %d\n", box->size, box->cells ? box->cells[3] : -1), next = box->next;
}
#endif
