// options: --entry run --static code=program
// The machine's state is the caller's. Stores through other pointers, and to globals, may change it.
struct cpu { int pc, is_halted; long r[4]; };
enum { SET, ADD, DECREMENT, BRANCH, POKE, COUNT, HALT };

struct cpu shared;
const unsigned char program[] = {
    SET, 1, 0, ADD, 1, 0, POKE, 0, 12, ADD, 1, 1, COUNT, 0, 0, DECREMENT, 0, 0, BRANCH, 0, 3, HALT, 0, 0,
};

static void step(struct cpu *cpu, const unsigned char *code, int *port)
{
    const unsigned char *op = code + cpu->pc;

    cpu->pc += 3;
    switch (op[0]) {
    case SET: cpu->r[op[1]] = op[2]; break;
    case ADD: cpu->r[op[1]] += cpu->r[op[2]]; break;
    case DECREMENT: cpu->r[op[1]]--; break;
    case BRANCH: if (cpu->r[op[1]] > 0) cpu->pc = op[2]; break;
    case POKE: *port = op[2]; break;
    case COUNT: cpu->r[2] = 5; shared.r[2] = 7; cpu->r[1] += cpu->r[2]; break;
    case HALT: cpu->is_halted = 1;
    }
}

long run(const unsigned char *code, struct cpu *cpu, int *port)
{
    for (cpu->pc = cpu->is_halted = 0; !cpu->is_halted;)
        step(cpu, code, port);
    return cpu->r[1] + (cpu == &shared);
}

#ifdef DRIVER
SPECIALIZED(long, run, (struct cpu *cpu, int *port), (program, cpu, port))
int main(void)
{
    for (int i = 0; i < 16; i++) {
        struct cpu own = { 0 }, *cpu = i & 1 ? &own : &shared;
        int port = 0;

        cpu->r[0] = i / 4;
        printf("%ld ", run_spec(cpu, i & 2 ? &port : &cpu->pc));
        printf("%d %d\n", cpu->pc, port);
    }
}
#endif
