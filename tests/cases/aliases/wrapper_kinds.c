/* Wrappers nest, answer through a parameter, grow a block, or remember it. */
#include "checks.h"

static int a, b;
static void *latest;

static void *checked(void *block) {
    if (!block) abort();
    return block;
}

static void *zeroed(size_t size) { return memset(checked(malloc(size)), 0, size); }
static int create(int ***result) { return (*result = zeroed(8)) != NULL; }
static void *grow(void *block, size_t size) { return checked(realloc(block, size)); }
static void *remembered(void) { return latest = malloc(8); }

int main(void) {
    int **first = zeroed(8), **second = zeroed(8), **third, **fourth;
    *first = &a;
    *second = &b;
    NOALIAS(*first, *second);
    create(&third);
    create(&fourth);
    NOALIAS(third, fourth);
    int **grown = grow(first, 4096), **other = grow(second, 4096);
    MAYALIAS(*grown, &a);
    NOALIAS(*grown, *other);
    void *kept = remembered();
    MAYALIAS(kept, latest);
    void *aligned, *apart;
    if (posix_memalign(&aligned, 16, 8) || posix_memalign(&apart, 16, 8)) return 1;
    NOALIAS(aligned, apart);
}
