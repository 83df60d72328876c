// options: --entry run --static node
struct node { int (*run)(const struct node *, int *, int); const struct node *kid; };

static int level;

static int leaf(const struct node *node, int *cell, int d)
{
    return (level + 1) * (*cell + 1); // dynamic: level + 1 // dynamic: *cell + 1
}

static int inner(const struct node *node, int *cell, int d)
{
    int mine = d;

    level = d;
    return node->kid->run(node->kid, &mine, d); // static: node->kid->run
}

const struct node example[] = { { inner, example + 1 }, { leaf } };

int run(const struct node *node, int d)
{
    int first = 1;

    level = 0;
    return node->run(node, &first, d);
}
