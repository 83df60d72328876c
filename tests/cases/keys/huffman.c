// options: --entry decode --static root
#include <stddef.h>

struct node { int symbol; const struct node *kid[2]; };

size_t decode(const struct node *root, const unsigned char *in, size_t bits, char *out) // keys: node (selector)
{
    const struct node *node = root;
    size_t count = 0;

    for (size_t i = 0; i < bits; i++) {
        node = node->kid[in[i / 8] >> i % 8 & 1];
        if (!node->kid[0]) {
            out[count++] = (char)node->symbol;
            node = root;
        }
    }
    return count;
}
