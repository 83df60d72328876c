// options: --entry run --static m
struct machine { const int *code; int pc; int *registers; };

int run(struct machine *m, int value)
{
    m->pc = 0;
    for (;;) {
        switch (m->code[m->pc++]) { // static: m->code[m->pc++]
        case 0:
            return value + m->code[0]; // static: m->code[0]
        case 1:
            value -= m->code[m->pc++];
            break;
        default:
            m->pc = value > 0 ? m->code[m->pc] : m->pc + 1;
        }
    }
}
