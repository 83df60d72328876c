// options: --entry run --static 'code="+?*+?+*"' --gone pc --gone step
// The machine's state is passed and returned by value.
struct state { const char *pc; long total; };

static struct state step(struct state s)
{
    switch (*s.pc++) {
    case '+': s.total += 3; return s;
    case '*': s.total *= 2; return s;
    }
    if (s.total & 1)
        return (struct state){ s.pc + 1, s.total };
    return s;
}

long run(const char *code, long input)
{
    struct state s = { code, input };

    while (*s.pc)
        s = step(s);
    return s.total;
}

#ifdef DRIVER
SPECIALIZED(long, run, (long input), ("+?*+?+*", input))
int main(void)
{
    for (long n = 0; n < 9; n++)
        printf("%ld\n", run_spec(n));
}
#endif
