/* The checking forms of library functions, and builtins that hand back their operand. */
#include "checks.h"

int main(int count, char **words) {
    int a, b, *from[2] = { &a, &b }, *to[2], *moved[2];
    __builtin___memcpy_chk(to, from, count * sizeof from, sizeof to);
    MAYALIAS(to[1], &b);
    MAYALIAS(__builtin___memmove_chk(moved, from, sizeof from, sizeof moved), moved);
    MAYALIAS(moved[0], &a);
    MAYALIAS(__builtin_assume_aligned(from[0], 4), &a);
    MAYALIAS((void *)__builtin_expect((long)from[1], 0), &b);
    MAYALIAS(from[0] ?: from[1], &a);
    MAYALIAS(({ int *inner = from[1]; inner; }), &b);
}
