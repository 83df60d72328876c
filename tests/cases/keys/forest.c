// options: --entry predict --static forest
struct node { int feature, left, right; float threshold; };
struct forest { int tree_count; const int *roots; const struct node *nodes; };

float predict(const struct forest *forest, const float *sample) // keys: at (selector), tree (counter)
{
    const struct node *nodes = forest->nodes;
    float sum = 0;

    for (int tree = 0; tree < forest->tree_count; tree++) {
        int at = forest->roots[tree];

        while (nodes[at].feature >= 0) // static: nodes[at].feature
            at = sample[nodes[at].feature] < nodes[at].threshold ? nodes[at].left : nodes[at].right;
        sum += nodes[at].threshold; // static: nodes[at].threshold
    }
    return sum;
}
