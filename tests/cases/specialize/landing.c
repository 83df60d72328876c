// options: --entry run --static "tree=&sum" --gone kind
// The entry catches the errors of its own evaluator, and then sees all that was stored before the jump.
#include <setjmp.h>
#include <stdlib.h>

typedef struct node { char kind; long value; const struct node *left, *right; } node;
typedef struct { jmp_buf on_error; long x; int errors, *depth; } machine;

static const node x = { 'x' }, three = { 'n', 3 }, rest = { '%', 0, &x, &three }, ratio = { '/', 0, &x, &rest };
const node sum = { '+', 0, &ratio, &three };
int evaluated;

static long evaluate(machine *m, const node *n)
{
    evaluated++;
    if (n->kind == 'n' || n->kind == 'x')
        return n->kind == 'n' ? n->value : m->x;
    ++*m->depth;
    long left = evaluate(m, n->left), right = evaluate(m, n->right);
    if (n->kind != '+' && !right)
        longjmp(m->on_error, ++m->errors);
    --*m->depth;
    return n->kind == '+' ? left + right : n->kind == '/' ? left / right : left % right;
}

static long guarded(machine *m, const node *tree, int *turns, long first)
{
    volatile long total = 5;
    if (setjmp(m->on_error) && m->errors == 2)
        return total * 100 + *m->depth;
    while (*turns < 5) {
        m->x = first + ++*turns;
        total += evaluate(m, tree);
    }
    return -total;
}

long run(const node *tree, long first)
{
    machine m = { .depth = calloc(1, sizeof(int)) };
    int turns = 0;
    evaluated = 0;
    long result = guarded(&m, tree, &turns, first);
    if (setjmp(m.on_error) == 0)
        m.x = first, result += evaluate(&m, tree);
    else
        result = m.errors * 1000 + *m.depth * 10 + turns;
    free(m.depth);
    return result;
}

#ifdef DRIVER
SPECIALIZED(long, run, (long first), (&sum, first))
int main(void)
{
    for (long first = -4; first < 9; first++) {
        long result = run_spec(first);
        printf("%ld %d\n", result, evaluated);
    }
}
#endif
