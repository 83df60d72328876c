/* Types may be defined again, members of constants are constants, and nullptr has a type of its own. Needs GCC 14. */
#include <assert.h>
#include <stddef.h>

struct node { int value; struct node *next; };
enum side { LEFT, RIGHT };
enum side { LEFT, RIGHT };

static int value_of(struct node node) { return node.value; }

int main(void) {
    struct node { int value; struct node *next; } local = {1};
    constexpr struct { int rows; } shape = {3};
    static int table[shape.rows];
    assert(value_of(local) == RIGHT && sizeof table == 3 * sizeof(int));
    assert(_Generic(nullptr, void *: 0, nullptr_t: 1) && _Generic(u8"a"[0], unsigned char: 1, default: 0));
    return 0;
}
