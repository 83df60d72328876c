// options: --entry run --static program
#include <stdio.h>

void run(const char *program, unsigned char *tape) // keys: depth (counter), pc (selector)
{
    int head = 0;

    for (int pc = 0; program[pc]; pc++) {
        switch (program[pc]) { // static: program[pc]
        case '>': head++; break; // dynamic: head++
        case '<': head--; break;
        case '+': tape[head]++; break;
        case '-': tape[head]--; break;
        case '.': putchar(tape[head]); break;
        case '[':
            if (!tape[head])
                for (int depth = 1; depth > 0;) {
                    pc++;
                    depth += (program[pc] == '[') - (program[pc] == ']');
                }
            break;
        case ']':
            if (tape[head])
                for (int depth = 1; depth > 0;) {
                    pc--;
                    if (program[pc] == ']')
                        depth++;
                    else if (program[pc] == '[')
                        depth--;
                }
            break;
        }
    }
}
