// options: --entry count --static radix=3
// A recursion under dynamic control uses its callers' locals: it reads, writes, aliases and finally keeps them.
struct tally { int radix, leaves, depth; };
int *deepest;

static void walk(struct tally *t, int n, int *sum, const int *bonus)
{
    int own = n;
    if (n <= 0) {
        t->leaves++;
        *sum += *bonus;
        return;
    }
    for (int i = 1; i < t->radix; i++)
        walk(t, n - i, i == 1 ? sum : &own, sum);
    *sum += own;
}

static void keep(int *cell, int n)
{
    if (n > 0)
        keep(cell, n - 1), ++*deepest;
    else
        deepest = cell;
}

int count(int radix, int n)
{
    struct tally t = { radix, 0, 8 };
    int sums[2] = { 1, 2 }, kept = 4;
    walk(&t, n, &sums[0], &sums[0]);
    keep(&kept, n);
    *deepest *= 2;
    deepest = 0;
    return t.leaves + t.depth + 100 * sums[0] + sums[1] + kept;
}

#ifdef DRIVER
SPECIALIZED(int, count, (int n), (3, n))
int main(void)
{
    for (int n = 0; n < 7; n++)
        printf("%d\n", count_spec(n));
}
#endif
