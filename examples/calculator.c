/* A stack machine. Specialized to one program, it is a compiler for that program:
 *
 *   pefacts specialize examples/calculator.c --entry run --static code=collatz --verify
 */
enum { PUSH, LOAD, STORE, ADD, MULTIPLY, DIVIDE, REMAINDER, GREATER, JUMP, JUMP_IF_ZERO, RETURN };

unsigned run(const int *code, unsigned short input)
{
    unsigned stack[8], variables[2] = { input, 0 };
    int pc = 0, top = 0;

    for (;;) {
        switch (code[pc++]) {
        case PUSH: stack[top++] = code[pc++]; break;
        case LOAD: stack[top++] = variables[code[pc++]]; break;
        case STORE: variables[code[pc++]] = stack[--top]; break;
        case ADD: top--; stack[top - 1] += stack[top]; break;
        case MULTIPLY: top--; stack[top - 1] *= stack[top]; break;
        case DIVIDE: top--; stack[top - 1] /= stack[top]; break;
        case REMAINDER: top--; stack[top - 1] %= stack[top]; break;
        case GREATER: top--; stack[top - 1] = stack[top - 1] > stack[top]; break;
        case JUMP: pc = code[pc]; break;
        case JUMP_IF_ZERO: pc = stack[--top] ? pc + 1 : code[pc]; break;
        default: return stack[--top];
        }
    }
}

/* Counts the steps that the Collatz sequence takes from the input down to 1. */
const int collatz[] = {
    /*  0 */ LOAD, 0, PUSH, 1, GREATER, JUMP_IF_ZERO, 42,
    /*  7 */ LOAD, 1, PUSH, 1, ADD, STORE, 1,
    /* 14 */ LOAD, 0, PUSH, 2, REMAINDER, JUMP_IF_ZERO, 33,
    /* 21 */ LOAD, 0, PUSH, 3, MULTIPLY, PUSH, 1, ADD, STORE, 0, JUMP, 0,
    /* 33 */ LOAD, 0, PUSH, 2, DIVIDE, STORE, 0, JUMP, 0,
    /* 42 */ LOAD, 1, RETURN,
};
