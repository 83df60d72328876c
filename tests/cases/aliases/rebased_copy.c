/* A block is copied and its inner pointers are corrected, although one helper sees both blocks at both ends. */
#include "checks.h"

struct block { char *cursor; char text[16]; };
static void move(struct block *to, struct block *from) {
    *to = *from;
    to->cursor = to->text + (from->cursor - from->text);
}
static void slide(struct block *to, struct block *from) {
    *to = *from;
    to->cursor += (char *)to - (char *)from;
}

int main(void) {
    struct block a = { a.text + 1 }, b, c = { c.text + 2 }, d;
    move(&b, &a), move(&a, &b);
    MAYALIAS(b.cursor, b.text + 1);
    slide(&d, &c), slide(&c, &d);
    MAYALIAS(d.cursor, d.text + 2);
}
