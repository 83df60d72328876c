/* A block has a header before the address that its user holds. */
#include "checks.h"

struct header { size_t size; int *owner; };
struct string { int *owner; char text[]; };
static int a, b, other;

static void *allocate(size_t size, int *owner) {
    struct header *header = malloc(sizeof *header + size);
    header->owner = owner;
    return header + 1;
}

int main(void) {
    int **first = allocate(8, &a), **second = allocate(8, &b);
    MAYALIAS(((struct header *)first - 1)->owner, &a);
    MAYALIAS(((struct header *)second)[-1].owner, &b);
    NOALIAS(first, second);
    struct string *string = malloc(32);
    string->owner = &a;
    char *text = string->text;
    MAYALIAS(((struct string *)(text - sizeof *string))->owner, &a);
    char *raw = malloc(128);
    void **aligned = (void **)(((uintptr_t)raw + 64) & ~(uintptr_t)63);
    aligned[-1] = raw;
    MAYALIAS(aligned[-1], raw);
    NOALIAS(aligned[-1], &other);
}
