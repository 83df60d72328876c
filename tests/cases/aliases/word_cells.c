/* A Forth keeps addresses of data and of code in cells, in a dictionary that it lays out itself. */
#include "checks.h"

typedef intptr_t cell;
static cell dictionary[32], *here = dictionary, stack[8], *top = stack + 8, *next;
static void literal(void) { *--top = *next++; }
static void store(void) { *(cell *)top[0] = top[1], top += 2; }
static void add(void) { top[1] += top[0], top++; }

int main(void) {
    static struct { int *first, *second; } record;
    static int target;
    cell program[] = { (cell)literal, (cell)&target, (cell)literal, (cell)&record, (cell)literal, sizeof(cell),
                       (cell)add, (cell)store, 0 };
    for (cell *word = program; *word; word++) *here++ = *word;
    for (next = dictionary; *next;) ((void (*)(void))*next++)();
    MAYALIAS(record.second, &target);
}
