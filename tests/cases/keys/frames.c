// options: --entry run --static functions
enum { CONSTANT, LOCAL, LESS, JUMP_IF, CALL, RETURN };
struct function { int arity; const unsigned char *code; const double *constants; };
struct frame { const struct function *function; const unsigned char *ip; double *slots; };

double run(const struct function *functions, double argument)
{
    struct frame frames[16], *frame = frames;
    double stack[256], *top = stack;

    *top++ = argument;
    *frame = (struct frame){ functions, functions->code, stack };
    for (;;) {
        switch (*frame->ip++) { // static: *frame->ip++
        case CONSTANT: *top++ = frame->function->constants[*frame->ip++]; break;
        case LOCAL: *top++ = frame->slots[*frame->ip++]; break;
        case LESS: top--; top[-1] = top[-1] < top[0]; break;
        case JUMP_IF: frame->ip += *--top ? *frame->ip : 1; break;
        case CALL: {
            const struct function *callee = &functions[*frame->ip++];

            frame++;
            frame->function = callee;
            frame->ip = callee->code;
            frame->slots = top - callee->arity;
            break;
        }
        default:
            if (frame == frames)
                return top[-1];
            frame->slots[0] = top[-1];
            top = frame--->slots + 1;
        }
    }
}
