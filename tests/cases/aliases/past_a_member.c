/* Bytes are reached from an array member that they do not belong to. */
#include "checks.h"

struct record { char tag[8]; int *value; char name[8]; int *last; };
static int a, b;

static void copy(char *to, const char *from, size_t size) {
    while (size--) *to++ = *from++;
}

static void *shifted(char *base, long by) { return base + by; }

int main(int count, char **words) {
    struct record from = { "tag", &a, "name", &b }, to, again;
    copy(to.tag, from.tag, sizeof from);
    MAYALIAS(to.value, &a);
    memcpy(again.tag, from.tag, count * sizeof from);
    MAYALIAS(again.last, &b);
    MAYALIAS(*(int **)(from.name + sizeof from.name), &b);
    MAYALIAS(*(int **)shifted(from.name, -8), &a);
}
