// options: --entry run --static code=program --gone program --gone pc
// The program counter lives in a struct, and is changed by handlers behind function pointers.
struct machine { const int *code; int pc, halted; long acc, count; };

static void add(struct machine *m) { m->acc += m->code[m->pc++]; }
static void triple(struct machine *m) { m->acc = m->acc * 3 % 1001; }
static void halt(struct machine *m) { m->halted = 1; }
static void repeat(struct machine *m)
{
    int target = m->code[m->pc++];
    if (--m->count > 0)
        m->pc = target;
}

static void (*const handlers[])(struct machine *) = { add, triple, repeat, halt };
static const int program[] = { 0, 7, 1, 0, -2, 2, 2, 1, 3 };

long run(const int *code, long count)
{
    struct machine m = { code, 0, 0, 1, count };
    while (!m.halted)
        handlers[m.code[m.pc++]](&m);
    return m.acc;
}

#ifdef DRIVER
SPECIALIZED(long, run, (long count), (program, count))
int main(void)
{
    for (long n = -1; n < 9; n++)
        printf("%ld\n", run_spec(n));
}
#endif
