/* Copies start in the middle of a struct, or at an offset that is not aligned. */
#include "checks.h"

struct four { int *w, *x, *y, *z; };
struct __attribute__((packed)) odd { char kind; int *first; short gap; int *second; };
static int a, b, c, d;

int main(int count, char **words) {
    struct four from = { &a, &b, &c, &d }, to = { 0 }, shifted = { 0 };
    memcpy(&to.x, &from.y, 2 * sizeof(int *));
    MAYALIAS(to.y, &d);
    NOALIAS(to.y, &c);
    NOALIAS(to.x, &a);
    memmove(&shifted, &from.x, count * 24);
    MAYALIAS(shifted.y, &d);
    char wire[40];
    int *read;
    memcpy(wire + 3, &from, sizeof from);
    memcpy(&read, wire + 19, sizeof read);
    MAYALIAS(read, &c);
    struct odd odd = { 1, &a, 2, &b }, again = odd;
    MAYALIAS(again.second, &b);
    long words_of[4];
    for (int i = 0; i < 4; i++) words_of[i] = ((long *)&from)[i];
    MAYALIAS((void *)words_of[3], &d);
}
