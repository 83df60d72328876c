// options: --entry f --static rounds=3
// An irreducible loop, a computed goto that stays, and a longjmp out of unfolded code.
#include <setjmp.h>

jmp_buf escape;
int progress;

static void step(int n)
{
    progress += n;
    if (progress > 40)
        longjmp(escape, 1);
}

int f(int rounds, int d)
{
    static void *const labels[] = { &&even, &&odd };
    int i = 0;

    progress = 1;
    if (d & 2)
        goto middle;
    for (; i < rounds; i++) {
        step(d);
    middle:
        goto *labels[(d + i) & 1];
    even:
        step(2);
    odd:
        step(i);
    }
    return progress;
}

#ifdef DRIVER
SPECIALIZED(int, f, (int d), (3, d))
int main(void)
{
    for (volatile int d = 0; d < 20; d++)
        if (setjmp(escape))
            printf("left at %d\n", progress);
        else
            printf("%d\n", f_spec(d));
}
#endif
