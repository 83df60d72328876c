// options: --entry order --static s
#include <stdlib.h>

void later(void (*action)(void));

static int comparisons, ticks, untouched;

static int compare(const void *left, const void *right)
{
    comparisons++; // dynamic: comparisons++
    return *(const int *)left - *(const int *)right; // dynamic: *(const int *)left
}

static void tick(void) { ticks++; }
static int one(int v) { return v * 0 + 1; }
static int two(int v) { return v * 0 + 2; }

static int order(int s, int d)
{
    int cells[2] = { s, d }, sum;
    int (*early)(int) = s ? one : two, (*late)(int) = d ? one : two;

    comparisons = untouched = s;
    sum = cells[0] + 1; // static: cells[0] + 1
    sum += comparisons + 1; // static: comparisons + 1
    qsort(cells, 2, sizeof cells[0], compare);
    sum += cells[0] + 2; // dynamic: cells[0] + 2
    sum += comparisons + 2; // dynamic: comparisons + 2

    ticks = s;
    later(tick);
    sum += ticks + 1; // dynamic: ticks + 1
    sum += untouched + 1; // static: untouched + 1
    return sum + early(s); // static: early(s)
}
