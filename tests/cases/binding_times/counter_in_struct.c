// options: --entry run --static code
struct machine { const signed char *code; int pc, steps, top, stack[16]; };

static int fetch(struct machine *m) { return m->code[m->pc++]; } // static: m->code[m->pc++]

static int step(struct machine *m)
{
    int target;

    m->steps++; // dynamic: m->steps++
    switch (fetch(m)) { // static: fetch(m)
    case 0:
        return 0;
    case 1:
        m->stack[m->top++] = fetch(m);
        break;
    case 2:
        m->top--;
        m->stack[m->top - 1] -= m->stack[m->top];
        break;
    default:
        target = fetch(m);
        if (m->stack[m->top - 1] > 0) // dynamic: m->stack[m->top - 1] > 0
            m->pc = target;
    }
    return 1;
}

int run(const signed char *code, int value)
{
    struct machine m = { code, 0, 0, 1, { value } };

    while (step(&m))
        ;
    return m.stack[0] + m.steps;
}
