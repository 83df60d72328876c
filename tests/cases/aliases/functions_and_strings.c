/* The addresses of functions and strings are compared. */
#include "checks.h"

static void first(void) {}
static void second(void) {}

int main(int count, char **words) {
    void (*table[])(void) = { first, second };
    MAYALIAS((void *)table[count], (void *)second);
    NOALIAS((void *)table[0], (void *)second);
    const char *text = "text", *same = text;
    MAYALIAS(text + 1, &same[1]);
}
