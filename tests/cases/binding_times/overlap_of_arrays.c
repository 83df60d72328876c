// options: --entry run --static code --static patched --static text --static context
static int stack[16], top, program[4], memory[4], settings[2];

static int run(const int *code, const int *patched, const char *text, const void *context, int d)
{
    int sum = 0;

    for (int i = 0; i < 4; i++) {
        stack[top++] = memory[d & 3] = settings[0] = d;
        sum += code[i] + 1; // static: code[i] + 1
        sum += patched[i] + 1; // dynamic: patched[i] + 1
        sum += text[i] + 1; // dynamic: text[i] + 1
    }
    return sum + (*(const int *)context + 1); // dynamic: *(const int *)context + 1
}

int main(int count, char **words) { return run(program, memory, (const char *)stack, settings, count); }
