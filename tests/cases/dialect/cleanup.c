/* Cleanups run on every way out of a block, and constructors ahead of main. */
#include <assert.h>
#include <string.h>

static char trace[32];
static void note(char *letter) { trace[strlen(trace)] = *letter; }
#define NOTED(name, letter) __attribute__((cleanup(note))) char name = letter

__attribute__((constructor(102))) static void second(void) { note("2"); }
__attribute__((constructor(101))) static void first(void) { note("1"); }

static int leave(void) {
    NOTED(outer, 'o');
    for (NOTED(turn, 'a'); turn < 'd'; turn++) {
        NOTED(inner, 'i');
        if (turn == 'a') continue;
        if (turn == 'b') goto out;
    }
out:
    return ({ NOTED(last, 'l'); outer; });
}

int main(void) {
    assert(leave() == 'o' && strcmp(trace, "12iiblo") == 0);
    return 0;
}
