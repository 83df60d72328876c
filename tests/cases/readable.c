typedef struct Node Node;

struct Node {
    Node *next;
    int key;
    unsigned int flags;
    double weights[4];
};

typedef unsigned long size_t;

int putchar(int);

static const char *const names[3] = { "zero", "one", "two" };

int find(const Node *node, int key)
{
    while (node && node->key != key) {
        node = node->next;
    }
    return node ? node->key : -1;
}

void scale(Node *node, double factor, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (node->weights[i] > 0.1) {
            node->next->weights[i] *= factor;
            if (node->flags & 0xf0) {
                break;
            }
            node->key++;
        }
    }
}

char *copy(char *to, const char *from)
{
    while (*from != '\0' && *from != ',') {
        *to++ = *from++;
    }
    return to;
}

const char *describe(int number)
{
    switch (number) {
    case 0:
    case 1:
        return names[number];
    case 2:
        putchar('<');
        /* fall through */
    case 3:
        number *= 2;
        do {
            putchar('.');
            number--;
        } while (number > 0);
        return names[2];
    default:
        return "many";
    }
}

int sign(const int *values)
{
    int result;
    if (values[0] < values[1]) {
        result = -1;
    } else if (values[0] > values[1] || values[2] == 0) {
        result = 1;
    } else {
        result = 0;
    }
    return result * 2;
}

int classify(const unsigned char *text, unsigned int address, int count)
{
    int length = 0;
    for (; count > 0; count--) {
        if (text[length] == ',') {
            return address == 0xa000000;
        }
        length++;
    }
    return length;
}
