// options: --entry walk --static count
// Structs that live in registers, read in the tests of loops that follow and enter each other.
#include <string.h>

struct cursor { int position, end; double weight; char name[19]; };

/* No object file defines this. */
extern inline __attribute__((always_inline, gnu_inline)) int third(int n) { return n / 3; }

long walk(int count, const struct cursor *cursors, int n)
{
    long sum = 0;
    for (int i = 0; i < count; i++) {
        struct cursor own = cursors[(n + i) % 3], saved;
        for (int *position = &own.position; *position < own.end; ++*position)
            sum += *position * third(n) + own.name[18];
        saved = own;
        long bits;
        memcpy(&bits, &saved.weight, sizeof bits);
        sum ^= bits >> 40;
    }
    if (n & 1)
        goto second;
first:
    while (sum % 7)
        sum++;
    if (n-- < 0)
        return sum;
second:
    while (sum % 5)
        sum += 3;
    goto first;
}

#ifdef DRIVER
#include "driver.h"

int main(void)
{
    struct cursor cursors[3] = { { 0, 4, 0.1, "abcdefghijklmnopqrs" }, { 5, 2, -3, "" }, { -2, 9, 1e9, "x" } };
    for (int count = 1; count < (IS_JIT ? 300 : 2); count *= 6) {
        rts_walk_fn version = SPECIALIZE(walk, count);
        for (int n = 0; n < 9; n++)
            CHECK(version(cursors, n) == walk(count, cursors, n));
    }
}
#endif
