// options: --entry count --static form
// Loops that load from one place again, while something else may write it.
#include <string.h>

struct tally { long before, cells[4], total; unsigned low : 3; } tally;

__attribute__((noinline)) void bump(long *cell) { __asm__ volatile("nop"); *cell += 5; }

static int find(const long *cells, long wanted)
{
    for (int i = 0; i < 2; i++)
        if (cells[i] == wanted)
            return 1;
    return 0;
}

long count(int form, long *cursor, long *other, unsigned n)
{
    long own[4] = { 1, 2, 3, 4 }, sum = own[n & 3] + *cursor + tally.total + tally.cells[3];
    for (unsigned i = 0; i < n; i++) {
        sum = sum * 3 + *cursor + tally.total + tally.cells[3] + own[2];
        switch (form) {
        case 0: ++*cursor; break;
        case 1: tally.cells[i & 3] += i; break;
        case 2: tally.cells[i % 3]++, tally.total++; break;
        case 3: *other += 2; break;
        case 4: own[sum & 3]++; break;
        case 5: bump(i & 1 ? &own[2] : other); break;
        case 6: ((char *)cursor)[1] = i, tally.low = i; break;
        case 7: memcpy(&tally.cells[2], own, i & 1 ? 16 : 8), memset(cursor, 1, 4); break;
        case 8: if (find(other, i)) tally.total += 7; else if (!find(own, sum % 5)) *cursor -= 1; break;
        case 9: other[i / 4 + (sum & 1)] = sum % 9; break;
        }
    }
    return sum;
}

#ifdef DRIVER
#include "driver.h"

int main(void)
{
    for (int form = 0; form < (IS_JIT ? 10 : 1); form++) {
        rts_count_fn version = rts_count(form);
        CHECK(form == 5 || !rts_count_why(version));
        for (int way = 0; way < 9; way++) {
            long results[2], apart[3], *cursors[] = { apart, &tally.total, &tally.cells[1] };
            long *cursor = cursors[way % 3], *other = (long *[]){ apart, &tally.cells[1], tally.cells }[way / 3];
            for (int side = 0; side < 2; side++) {
                tally = (struct tally){ 1, { 2, 3, 4, 5 }, 6 }, apart[0] = apart[1] = apart[2] = 1;
                results[side] = side ? version(cursor, other, 7) : count(form, cursor, other, 7);
                results[side] += tally.total * 5 + *cursor * 7 + *other * 11;
            }
            CHECK(results[0] == results[1]);
        }
    }
}
#endif
