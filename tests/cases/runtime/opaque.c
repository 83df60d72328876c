// options: --entry mix --static rounds
// What Cranelift has no instruction for: assembly, atomics, vectors, built-ins, stack allocation and thread storage.
#include <errno.h>
#include <math.h>
#include <stdatomic.h>

typedef int lanes __attribute__((vector_size(16)));
struct __attribute__((packed)) bits { unsigned low : 3; unsigned long wide : 63; volatile int seen : 5; };

_Thread_local long calls;
atomic_long total;

static long rotate(long x)
{
    __asm__("rolq $7, %0" : "+r"(x) : : "cc");
    return x;
}

long mix(int rounds, long x, struct bits *bits)
{
    lanes v = { 1, 2, 3, (int)x };
    long row[x % 5 + 1], *spare = __builtin_alloca(8 * (x % 3 + 1));
    for (int i = 0; i < rounds; i++) {
        long sum;
        x = rotate(x);
        __asm__ volatile("" : "+r"(x) : : "memory");
        v = (v + i) ^ (v >> 1);
        x ^= __builtin_add_overflow(x, 0x7000000000000000L, &sum) + __builtin_popcountl(x) + v[i % 4];
        row[0] = *spare = sum;
        bits->wide += row[0], bits->seen = i;
        atomic_fetch_add(&total, *spare & 255);
    }
    errno = 0;
    volatile double root = sqrt(x % 2 ? -1.0 * (x & 7) : x & 7);
    (void)root;
    return x ^ (bits->wide + bits->seen + ++calls + total + errno) >> 1;
}

#ifdef DRIVER
#include "driver.h"

int main(void)
{
    for (int rounds = 0; rounds < 6; rounds += 5) {
        rts_mix_fn version = SPECIALIZE(mix, rounds);
        for (long x = 0; x < 20; x++) {
            struct bits bits[2] = { { 1, 2, 3 }, { 1, 2, 3 } };
            calls = total = x;
            long got = version(x, &bits[0]);
            calls = total = x;
            CHECK(got == mix(rounds, x, &bits[1]) && bits[0].low == 1);
        }
    }
}
#endif
