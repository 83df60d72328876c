/* A small interpreter. With the code known, its dispatch can be done early:
 *
 *   pefacts analyze examples/machine.c --bta --entry run --static code
 */
enum operation { LOAD, ADD, MULTIPLY, LOOP, STOP };

struct instruction { enum operation operation; int target, operand; };
struct machine { const struct instruction *code; int pc; long registers[4], steps; };

const struct instruction factorial[] = {
    { LOAD, 1, 1 }, { MULTIPLY, 1, 0 }, { LOOP, 0, 1 }, { STOP, 1, 0 },
};

static const struct instruction *fetch(struct machine *m)
{
    m->steps++;
    return &m->code[m->pc++];
}

long run(const struct instruction *code, long argument, long *steps)
{
    struct machine m = { code, 0, { argument }, 0 };

    for (;;) {
        const struct instruction *in = fetch(&m);
        long *target = &m.registers[in->target];

        switch (in->operation) {
        case LOAD: *target = in->operand; break;
        case ADD: *target += m.registers[in->operand]; break;
        case MULTIPLY: *target *= m.registers[in->operand]; break;
        case LOOP:
            if (--*target > 0)
                m.pc = in->operand;
            break;
        case STOP:
            *steps = m.steps;
            return *target;
        }
    }
}
