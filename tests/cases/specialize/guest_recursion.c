// options: --entry run --static code=fibonacci
// A guest that calls itself: its return addresses are saved in a dynamic stack of structs, and found again.
enum { PUSH, ARGUMENT, ADD, SUBTRACT, LESS, JUMP_IF_ZERO, CALL, RETURN, HALT };
struct frame { int back, base; };

const int fibonacci[] = {
    ARGUMENT, CALL, 4, HALT,
    ARGUMENT, PUSH, 2, LESS, JUMP_IF_ZERO, 12, ARGUMENT, RETURN,
    ARGUMENT, PUSH, 1, SUBTRACT, CALL, 4, ARGUMENT, PUSH, 2, SUBTRACT, CALL, 4, ADD, RETURN,
};

long run(const int *code, long n)
{
    long stack[256] = { n };
    struct frame frames[64];
    int top = 1, depth = 0, pc = 0, base = 0;

    for (;;)
        switch (code[pc++]) {
        case PUSH: stack[top++] = code[pc++]; break;
        case ARGUMENT: stack[top++] = stack[base]; break;
        case ADD: top--; stack[top - 1] += stack[top]; break;
        case SUBTRACT: top--; stack[top - 1] -= stack[top]; break;
        case LESS: top--; stack[top - 1] = stack[top - 1] < stack[top]; break;
        case JUMP_IF_ZERO: pc = stack[--top] ? pc + 1 : code[pc]; break;
        case CALL: frames[depth++] = (struct frame){ pc + 1, base }; base = top - 1; pc = code[pc]; break;
        case RETURN: stack[base] = stack[top - 1]; top = base + 1; pc = frames[--depth].back; base = frames[depth].base; break;
        default: return stack[top - 1];
        }
}

#ifdef DRIVER
SPECIALIZED(long, run, (long n), (fibonacci, n))
int main(void)
{
    for (long n = 0; n < 15; n++)
        printf("%ld\n", run_spec(n));
}
#endif
