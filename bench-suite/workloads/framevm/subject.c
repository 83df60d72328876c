/* A stack machine with tagged values, whose program counter lives in the current call frame. */
#include <stdint.h>

typedef struct function function;
typedef struct { enum { NUMBER, BOOLEAN, FUNCTION } type; union { double number; const function *callee; } as; } value;
struct function { int arity; const uint8_t *code; const value *constants; };
typedef struct { const function *owner; const uint8_t *ip; value *slots; } frame;

enum { CONSTANT, GET, SET, GET_GLOBAL, SET_GLOBAL, ADD, SUBTRACT, LESS, UNLESS, LOOP, POP, CALL, RETURN };

static const value fibonacci_constants[] = { { NUMBER, { 2 } }, { NUMBER, { 1 } } };
static const uint8_t fibonacci_code[] = {
    GET, 1, CONSTANT, 0, LESS, UNLESS, 3, GET, 1, RETURN,
    GET_GLOBAL, 0, GET, 1, CONSTANT, 1, SUBTRACT, CALL, 1,
    GET_GLOBAL, 0, GET, 1, CONSTANT, 0, SUBTRACT, CALL, 1, ADD, RETURN,
};
static const function fibonacci = { 1, fibonacci_code, fibonacci_constants };

/* The sum of the first n Fibonacci numbers. */
static const value script_constants[] = { { FUNCTION, { .callee = &fibonacci } }, { NUMBER, { 0 } }, { NUMBER, { 1 } } };
static const uint8_t script_code[] = {
    CONSTANT, 0, SET_GLOBAL, 0, CONSTANT, 1, CONSTANT, 1,
    GET, 3, GET, 1, LESS, UNLESS, 20,
    GET, 2, GET_GLOBAL, 0, GET, 3, CALL, 1, ADD, SET, 2,
    GET, 3, CONSTANT, 2, ADD, SET, 3, LOOP, 27,
    GET, 2, RETURN,
};
const function script = { 1, script_code, script_constants };

static struct { frame frames[12]; int depth; value stack[256], *top, globals[4]; } vm;

static void push(value v) { *vm.top++ = v; }
static value pop(void) { return *--vm.top; }

static int call(value called, int count)
{
    if (called.type != FUNCTION || count != called.as.callee->arity || vm.depth == 12)
        return 0;
    frame *next = &vm.frames[vm.depth++];
    next->owner = called.as.callee;
    next->ip = called.as.callee->code;
    next->slots = vm.top - count - 1;
    return 1;
}

#define NEXT() (*current->ip++)
#define BINARY(result, operator) \
    if (vm.top[-1].type != NUMBER || vm.top[-2].type != NUMBER) \
        return -1; \
    right = pop().as.number; \
    push((value){ result, { pop().as.number operator right } })

/* -1 after a type error, and -2 if a call fails. */
double interpret(const function *program, int argument)
{
    vm.top = vm.stack;
    vm.depth = 0;
    push((value){ FUNCTION, { .callee = program } });
    push((value){ NUMBER, { argument } });
    call(vm.stack[0], 1);

    for (frame *current = vm.frames;;) {
        double right;
        int operand;
        switch (NEXT()) {
        case CONSTANT: push(current->owner->constants[NEXT()]); break;
        case GET: push(current->slots[NEXT()]); break;
        case SET: operand = NEXT(); current->slots[operand] = pop(); break;
        case GET_GLOBAL: push(vm.globals[NEXT()]); break;
        case SET_GLOBAL: operand = NEXT(); vm.globals[operand] = pop(); break;
        case ADD: BINARY(NUMBER, +); break;
        case SUBTRACT: BINARY(NUMBER, -); break;
        case LESS: BINARY(BOOLEAN, <); break;
        case UNLESS: operand = NEXT(); if (!pop().as.number) current->ip += operand; break;
        case LOOP: operand = NEXT(); current->ip -= operand; break;
        case POP: pop(); break;
        case CALL:
            operand = NEXT();
            if (!call(vm.top[-1 - operand], operand))
                return -2;
            current = &vm.frames[vm.depth - 1];
            break;
        case RETURN: {
            value result = pop();
            if (--vm.depth == 0)
                return result.as.number;
            vm.top = current->slots;
            push(result);
            current = &vm.frames[vm.depth - 1];
            break;
        }
        }
    }
}
