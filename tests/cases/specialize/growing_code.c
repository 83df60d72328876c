// options: --entry run --static 'text=",[>+++[>++>+<<-]<-]>>.>."' --gone realloc --gone operation
// The entry compiles the text into a growing array, and runs copies of its elements.
#include <stdlib.h>

typedef struct { char operation; int argument; } instruction;
typedef struct { instruction *code; int length, room; } program;

static void append(program *p, instruction next)
{
    if (p->length == p->room && !(p->code = realloc(p->code, (p->room = 2 * p->room + 2) * sizeof next)))
        abort();
    p->code[p->length++] = next;
}

unsigned run(const char *text, int input)
{
    program p = { 0 };
    int open[8], depth = 0, head = 0;
    unsigned char tape[16] = { 0 };
    unsigned output = 0;

    for (; *text; text++) {
        instruction next = { *text, 0 };
        if (*text == '[')
            open[depth++] = p.length;
        if (*text == ']')
            p.code[next.argument = open[--depth]].argument = p.length;
        append(&p, next);
    }
    for (int at = 0; at < p.length; at++) {
        instruction now = p.code[at];
        switch (now.operation) {
        case '+': tape[head]++; break;
        case '-': tape[head]--; break;
        case '>': head++; break;
        case '<': head--; break;
        case ',': tape[head] = input; break;
        case '.': output = output * 256 + tape[head]; break;
        case '[': if (!tape[head]) at = now.argument; break;
        case ']': if (tape[head]) at = now.argument; break;
        }
    }
    free(p.code);
    return output;
}

#ifdef DRIVER
SPECIALIZED(unsigned, run, (int input), (",[>+++[>++>+<<-]<-]>>.>.", input))
int main(void)
{
    for (int input = 0; input < 60; input += 7)
        printf("%u\n", run_spec(input));
}
#endif
