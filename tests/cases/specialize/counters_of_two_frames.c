// options: --entry run --static "start=&outer"
// Each turn starts by reading the program counters of two frames, which no one guess can fit.
typedef struct routine { const char *code; const struct routine *callee; } routine;
typedef struct { const routine *owner; const char *ip; long left; } frame;

extern const routine inner;
const char outer_code[] = "+c*+c-r", inner_code[] = "z-c+*+r";
const routine outer = { outer_code, &inner }, inner = { inner_code, &inner };

long run(const routine *start, long limit)
{
    frame frames[16], *current = frames, *below = frames;
    long total = 1;
    *current = (frame){ start, start->code, limit };
    for (;;) {
        const char *from = below->ip;
        switch (*current->ip++) {
        case '+': total += *from; break;
        case '-': current->left--; break;
        case '*': total = total * 3 % 1009; break;
        case 'z': if (current->left <= 0) current->ip += 5; break;
        case 'c':
            current[1] = (frame){ current->owner->callee, current->owner->callee->code, current->left };
            below = current++;
            break;
        default:
            if (current-- == frames)
                return total;
            below = frames;
        }
    }
}

#ifdef DRIVER
#include <unistd.h>
SPECIALIZED(long, run, (long limit), (&outer, limit))
int main(void)
{
    alarm(20);
    for (long limit = 0; limit < 9; limit++)
        printf("%ld\n", run_spec(limit));
}
#endif
