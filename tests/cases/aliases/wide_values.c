/* Two addresses travel in one vector, one 128-bit integer or one complex number. */
#include "checks.h"

typedef uintptr_t two __attribute__((vector_size(16), may_alias, aligned(8)));
struct pair { int *left, *right; };
static int a, b, other;

int main(void) {
    struct pair from = { &a, &b }, to, wide, complex;
    *(two *)&to = *(two *)&from;
    MAYALIAS(to.right, &b);
    NOALIAS(to.right, &other);
    two built = { (uintptr_t)&a, (uintptr_t)&b };
    MAYALIAS((void *)built[1], &b);
    unsigned __int128 both = (unsigned __int128)(uintptr_t)&a << 64 | (uintptr_t)&b;
    memcpy(&wide, &both, sizeof both);
    MAYALIAS(wide.right, &a);
    *(double _Complex *)&complex = *(double _Complex *)&from;
    MAYALIAS(complex.left, &a);
}
