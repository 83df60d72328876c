/* Addresses pass through each family of atomic operations. */
#include "checks.h"

#include <stdatomic.h>

static int a, b, c, row[4], other;
struct counted { int *pointer; };

int main(void) {
    _Atomic(int *) cell = &a;
    int *expected = NULL, *plain = &c;
    atomic_compare_exchange_strong(&cell, &expected, &b);
    MAYALIAS(expected, &a);
    atomic_compare_exchange_strong(&cell, &expected, &b);
    MAYALIAS(atomic_load(&cell), &b);
    NOALIAS(atomic_load(&cell), &other);
    MAYALIAS(__sync_val_compare_and_swap(&plain, &c, row), &c);
    MAYALIAS(__atomic_add_fetch(&plain, sizeof(int), __ATOMIC_SEQ_CST), &row[1]);
    atomic_uintptr_t bits = 0;
    atomic_fetch_or(&bits, (uintptr_t)&a);
    MAYALIAS((void *)bits, &a);
    _Atomic struct counted whole;
    atomic_store(&whole, ((struct counted){ &b }));
    struct counted read = atomic_load(&whole);
    MAYALIAS(read.pointer, &b);
}
