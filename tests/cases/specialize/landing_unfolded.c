// options: --entry run --static 'text="a+b"'
// Once `scan` is unfolded, nothing else keeps a compiler from holding these states in registers.
#include <setjmp.h>
#include <stdlib.h>

typedef struct { int at; long sum; } state;
jmp_buf on_error;

__attribute__((noinline)) static void scan(state *local, state *block, state *sized, const char *text, int stop)
{
    for (; text[local->at]; local->at++) {
        local->sum *= 3, block->sum += text[local->at], sized->sum--;
        if (local->at == stop)
            longjmp(on_error, 1);
    }
}

long run(const char *text, int stop)
{
    state local = { 0, 1 }, *block = calloc(1, sizeof *block), *sized = calloc(stop + 1, sizeof *sized);
    if (setjmp(on_error))
        return local.sum * 100000 + block->sum * 100 + sized->sum;
    scan(&local, block, sized, text, stop);
    return -local.at;
}

#ifdef DRIVER
SPECIALIZED(long, run, (int stop), ("a+b", stop))
int main(void)
{
    for (int stop = 0; stop < 5; stop++)
        printf("%ld\n", run_spec(stop));
}
#endif
