// options: --entry run --static vm->code
struct vm { const unsigned char *code; int top; char stack[8]; };

static long steps;

static int fetch(const unsigned char *code, int pc) { return code[pc]; } // static: code[pc]

void run(struct vm *vm, char *out, int d)
{
    for (int pc = 0; fetch(vm->code, pc); pc++, steps++)
        *out++ = vm->stack[vm->top++] = d;
}
