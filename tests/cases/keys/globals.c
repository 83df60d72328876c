// options: --entry run --static program
enum { LOAD, ADD, JUMP_IF, STOP };

static const int *code;
static int pc, registers[8];
static long cycles;

static int fetch(void) { return code[pc++]; } // keys: pc++ (selector)

int run(const int *program, int argument)
{
    code = program;
    pc = 0;
    cycles = 0;
    registers[0] = argument;
    for (;;) {
        int operation = fetch(), target = fetch(), operand = fetch();

        cycles++; // dynamic: cycles++
        if (operation == LOAD) // static: operation == LOAD
            registers[target] = operand;
        else if (operation == ADD)
            registers[target] += registers[operand];
        else if (operation == STOP)
            return registers[target];
        else if (registers[target])
            pc = operand;
    }
}
