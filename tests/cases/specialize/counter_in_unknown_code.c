// options: --entry run --static "start=&outer"
// The program counter is an index that is known, into code that is not.
typedef struct routine { const char *code; const struct routine *callees[2]; } routine;
typedef struct { const routine *owner; int at; } frame;
typedef struct { frame frames[8]; int depth, cells[4]; } machine;

const char leaf_code[] = "rrrr", other_code[] = "rrrr", outer_code[] = "cmcrrrr";
const routine leaf = { leaf_code, { &leaf, &leaf } }, other = { other_code, { &leaf, &other } };
const routine outer = { outer_code, { &other, &leaf } };

static long interpret(machine *m, unsigned long x)
{
    frame *current = m->frames;
    unsigned long total = 1;
    for (;;) {
        switch (current->owner->code[current->at++]) {
        case '+': total += x; break;
        case 's': { frame saved = *current; *current = saved; } break;
        case 'm': m->cells[x & 3] = 3, total += m->cells[total & 3]; break;
        case 'c':
            if (m->depth < x % 4) {
                const routine *callee = current->owner->callees[total & 1];
                frame *next = m->frames + m->depth + 1;
                *next = (frame){ callee, 0 };
                m->depth++, current = next;
            }
            break;
        default:
            if (!m->depth)
                return total;
            current = m->frames + --m->depth;
        }
    }
}

long run(const routine *start, unsigned x)
{
    machine m = { 0 };
    m.frames[0] = (frame){ start, 0 };
    return interpret(&m, x);
}

#ifdef DRIVER
#include <unistd.h>
SPECIALIZED(long, run, (unsigned x), (&outer, x))
int main(void)
{
    alarm(20);
    for (unsigned x = 0; x < 9; x++)
        printf("%ld\n", run_spec(x));
}
#endif
