#include "checks.h"

int real, other, *kept, *early;
extern int renamed __asm__("real");

static void keep(int **variable) { kept = *variable; }
static void start(void) { early = &real; }
static void (*starter)(void) __attribute__((section(".init_array"), used)) = start;

int main(void) {
    MAYALIAS(&renamed, &real);
    { int *scoped __attribute__((cleanup(keep))) = &real; }
    MAYALIAS(kept, &real);
    MAYALIAS(early, &real);
}
