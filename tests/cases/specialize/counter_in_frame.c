// options: --entry run --static "start=&outer"
// The program counter is an index in a call frame. A handler also moves it behind the loop's back, through an alias.
typedef struct routine { const char *code; const struct routine *callee; } routine;
typedef struct { const routine *owner; int at; long left; } frame;

extern const routine inner;
const routine outer = { "+c*s+c-r", &inner }, inner = { "z-c+k*+r", &inner };
int *volatile watched;

long run(const routine *start, int limit, int skips)
{
    frame frames[16], *current = frames;
    long total = 1;
    current->owner = start;
    current->at = 0;
    current->left = limit;
    for (;;) {
        switch (current->owner->code[current->at++]) {
        case '+': total += current->at; break;
        case '-': current->left--; break;
        case '*': total = total * 3 % 1009; break;
        case 'z': if (current->left <= 0) current->at = 7; break;
        case 's': watched = &current->at; *watched += skips & 1; total += current->at; break;
        case 'k': frames[skips % 3].at += skips % 3 == current - frames; total += current->at; break;
        case 'c':
            current[1] = (frame){ current->owner->callee, 0, current->left };
            current++;
            break;
        default:
            if (current-- == frames)
                return total;
        }
    }
}

#ifdef DRIVER
SPECIALIZED(long, run, (int limit, int skips), (&outer, limit, skips))
int main(void)
{
    for (int limit = 0; limit < 12; limit++)
        for (int skips = 0; skips < 6; skips++)
            printf("%ld\n", run_spec(limit, skips));
}
#endif
