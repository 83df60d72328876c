// options: --entry run --static code
enum { PUSH, ADD, CALL, RETURN, BRANCH, STOP };

long run(const int *code, long value) // keys: depth (selector), pc (selector), returns[depth++] = pc + 1 (selector)
{
    long stack[64] = { value }, steps = 0;
    int returns[16], depth = 0, top = 1, pc = 0;

    for (;; steps++) { // dynamic: steps++
        switch (code[pc++]) { // static: code[pc++]
        case PUSH: stack[top++] = code[pc++]; break;
        case ADD: top--; stack[top - 1] += stack[top]; break;
        case CALL: returns[depth++] = pc + 1; pc = code[pc]; break;
        case RETURN: pc = returns[--depth]; break;
        case BRANCH: pc = stack[--top] ? code[pc] : pc + 1; break;
        default: return stack[top - 1] + steps;
        }
    }
}
