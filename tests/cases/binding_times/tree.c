// options: --entry classify --static node
struct node { int feature; double threshold; const struct node *left, *right; };

int classify(const struct node *node, const double *sample)
{
    int depth = 0;

    while (node->left) { // static: node->left
        node = sample[node->feature] < node->threshold ? node->left : node->right; // static: node->feature
        depth++; // dynamic: depth++
    }
    return node->feature + depth; // static: node->feature
}
