/* An address becomes a number as its distance from a null pointer. */
#include "checks.h"

static char *origin;
static size_t compress(void *address) { return (char *)address - origin; }
static void *expand(size_t distance) { return origin + distance; }

int main(void) {
    int first, second;
    ptrdiff_t number = (char *)&first - (char *)0;
    MAYALIAS((void *)number, &first);
    MAYALIAS(expand(compress(&second)), &second);
    NOALIAS((void *)number, &second);
}
