/* The fields of an array's elements stay apart, however the array is walked. */
#include "checks.h"

struct entry { int *key, *value; };
struct table { int *owner; int *slots[4]; int *spare; };
static int a, b, c;

int main(int count, char **words) {
    struct entry *entries = calloc(4, sizeof *entries);
    for (struct entry *entry = entries; entry < entries + 4; entry++) *entry = (struct entry){ &a, &b };
    MAYALIAS(entries[count].value, &b);
    NOALIAS(entries[count].value, &a);
    struct table table = { &a, { 0 }, &c };
    for (int **slot = table.slots; slot < table.slots + 4; slot++) *slot = &b;
    MAYALIAS(table.slots[3], &b);
    NOALIAS(table.slots[count], &a);
    NOALIAS(table.spare, &b);
    NOALIAS(&table.owner, &table.spare);
    int *pair[2] = { &a, &b };
    NOALIAS(pair[0], pair[1]);
}
