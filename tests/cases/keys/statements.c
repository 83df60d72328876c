// options: --entry run --static program
struct node { enum { NUMBER, NAME, SUBTRACT, ASSIGN, IF, WHILE, BREAK } kind; int value; const struct node *a, *b, *next; };
struct scope { int variables[8], steps; };

static int evaluate(const struct node *n, struct scope *scope) // keys: n (selector)
{
    switch (n->kind) { // static: n->kind
    case NUMBER: return n->value;
    case NAME: return scope->variables[n->value];
    default: return evaluate(n->a, scope) - evaluate(n->b, scope);
    }
}

static int execute(const struct node *n, struct scope *scope) // keys: n (selector)
{
    for (; n; n = n->next) {
        scope->steps++; // dynamic: scope->steps++
        switch (n->kind) { // static: n->kind
        case ASSIGN:
            scope->variables[n->value] = evaluate(n->a, scope);
            break;
        case IF:
            if (evaluate(n->a, scope) && execute(n->b, scope))
                return 1;
            break;
        case WHILE:
            while (evaluate(n->a, scope) && !execute(n->b, scope))
                ;
            break;
        default:
            return 1;
        }
    }
    return 0;
}

int run(const struct node *program, int argument) // keys: none
{
    struct scope scope = { { argument } };

    execute(program, &scope);
    return scope.variables[0] + scope.steps;
}
