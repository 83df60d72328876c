/* A stack moves to a new block, and a distance in elements is handed to the code that corrects pointers. */
#include "checks.h"

struct frame { long *top; };
static void shift(struct frame *frame, ptrdiff_t by) { frame->top += by; }

int main(void) {
    long *old = malloc(32), *new = malloc(64);
    struct frame frame = { old + 2 };
    shift(&frame, new - old);
    MAYALIAS(frame.top, new + 2);
}
