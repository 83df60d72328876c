/* Parses a recursive function from prefix notation, applies it, and frees the tree. */
#include <ctype.h>
#include <stdlib.h>

typedef struct node { char kind; long value; struct node *kid[3]; } node;

static node *parse(const char **text)
{
    node *n = calloc(1, sizeof *n);
    if (!n)
        abort();
    while (**text == ' ')
        ++*text;
    for (; isdigit((unsigned char)**text); ++*text) {
        n->kind = 'n';
        n->value = 10 * n->value + **text - '0';
    }
    if (!n->kind)
        n->kind = *(*text)++;
    int arity = n->kind == 'n' || n->kind == 'x' ? 0 : n->kind == 'f' ? 1 : n->kind == '?' ? 3 : 2;
    for (int i = 0; i < arity; i++)
        n->kid[i] = parse(text);
    return n;
}

static long evaluate(const node *n, const node *function, long x)
{
    switch (n->kind) {
    case 'n': return n->value;
    case 'x': return x;
    case 'f': return evaluate(function, function, evaluate(n->kid[0], function, x));
    case '?': return evaluate(n->kid[evaluate(n->kid[0], function, x) ? 1 : 2], function, x);
    }
    long left = evaluate(n->kid[0], function, x), right = evaluate(n->kid[1], function, x);
    switch (n->kind) {
    case '+': return left + right;
    case '*': return left * right;
    case '/': return left / right;
    case '%': return left % right;
    default: return left < right;
    }
}

static void release(node *n)
{
    for (int i = 0; i < 3 && n->kid[i]; i++)
        release(n->kid[i]);
    free(n);
}

long apply(const char *text, long x)
{
    node *function = parse(&text);
    long result = evaluate(function, function, x);
    release(function);
    return result;
}
