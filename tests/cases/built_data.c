/* The entry builds a tree and a table from static text, and then walks them by dynamic recursion.
   NEW_NODE says where the nodes live. IN_WALK and AFTER_WALK each do something that a specializer could overlook. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct node { int kind; long value; char *name; struct node *kid[3]; } node;
typedef struct { const node *root, *last; int *weights; long visits; } machine;

node *seen;
int *kept;
void poke(void *cell);

static node *parse(const char **text, node *pool, int *used)
{
    node *n = NEW_NODE;
    int arity = **text == '?' ? 3 : strchr("+-<", **text) ? 2 : **text == 'f';
    *n = (node){ **text, **text - '0', strndup(*text, 3) };
    ++*text;
    for (int i = 0; i < arity; i++)
        n->kid[i] = parse(text, pool, used);
    return n;
}

static long walk(machine *m, node *n, long x)
{
    IN_WALK;
    switch (n->kind) {
    case 'x': return x + m->weights[x & 15] / 100;
    case 'f': return walk(m, (node *)m->root, walk(m, n->kid[0], x));
    case '?': return walk(m, n->kid[0], x) ? walk(m, n->kid[1], x) : walk(m, n->kid[2], x);
    case '+': { long left = walk(m, n->kid[0], x); return left + walk(m, n->kid[1], x); }
    case '-': { long left = walk(m, n->kid[0], x); return left - walk(m, n->kid[1], x); }
    case '<': { long left = walk(m, n->kid[0], x); return left < walk(m, n->kid[1], x); }
    default: return n->value;
    }
}

long run(const char *text, long x)
{
    node pool[16];
    int used = 0, *weights = NULL, steps[16];
    for (int i = 0; i < 16; i++) {
        weights = realloc(weights, (i + 1) * sizeof *weights);
        weights[i] = steps[i] = text[i % 8] % 50;
    }
    node *root = parse(&text, pool, &used);
    machine m = { root, root, weights };
    long result = steps[x & 15];
    for (int turn = 0; turn <= x % 3; turn++) {
        result = result * 7 + walk(&m, root, x);
        AFTER_WALK;
    }
    result += m.visits + m.last->kind + root->kid[2]->value + steps[x % 5] + weights[x % 7];
    free(weights);
    return result;
}
