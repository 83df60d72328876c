/* An address is kept in halves, in bit-fields, and as bytes in another order. */
#include "checks.h"

static int a, b, c, other;
struct packed { uint64_t tag : 8, address : 56; };

static void put(unsigned char *to, uint64_t number) {
    for (int i = 0; i < 8; i++) to[i] = number >> (56 - 8 * i);
}

static uint64_t get(const unsigned char *from) {
    uint64_t number = 0;
    for (int i = 0; i < 8; i++) number = number * 256 + from[i];
    return number;
}

int main(void) {
    uint32_t low = (uintptr_t)&a, high = (uint64_t)(uintptr_t)&a >> 32;
    MAYALIAS((void *)(uintptr_t)((uint64_t)high << 32 | low), &a);
    struct packed packed = { 1, (uintptr_t)&b };
    MAYALIAS((void *)(uintptr_t)packed.address, &b);
    unsigned char wire[8];
    put(wire, (uintptr_t)&c);
    MAYALIAS((void *)(uintptr_t)get(wire), &c);
    NOALIAS((void *)(uintptr_t)get(wire), &other);
    MAYALIAS((void *)__builtin_bswap64(__builtin_bswap64((uintptr_t)&a)), &a);
    MAYALIAS((void *)labs((long)&b), &b);
    MAYALIAS((void *)(uintptr_t)(double)(uintptr_t)&c, &c);
}
