/* C11 atomics, with threads. */
#include <assert.h>
#include <stdatomic.h>
#include <threads.h>

typedef struct { _Alignas(4) short low; short high; } Pair;
static atomic_int counter = ATOMIC_VAR_INIT(0);
static _Atomic(Pair) pair;
static _Atomic long total;
static int cells[4];
static int *_Atomic cursor = cells;
static atomic_flag flag = ATOMIC_FLAG_INIT;

static int count(void *unused) {
    for (int i = 0; i < 10000; i++) counter++, atomic_fetch_add_explicit(&counter, 2, memory_order_relaxed);
    return unused != 0;
}

int main(void) {
    thrd_t other;
    thrd_create(&other, count, 0);
    count(0);
    thrd_join(other, 0);
    int expected = 60000;
    assert(atomic_compare_exchange_strong(&counter, &expected, 5) && atomic_exchange(&counter, 6) == 5);
    atomic_store(&pair, ((Pair){1, 2}));
    Pair copy = pair;
    total += 15;
    cursor += 2;
    assert(copy.high == 2 && total == 15 && atomic_load(&cursor) == cells + 2 && (counter *= 2) == 12);
    assert(!atomic_flag_test_and_set(&flag) && atomic_flag_test_and_set(&flag));
    return 0;
}
