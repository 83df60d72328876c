/* A function is started by `makecontext`, on a stack that the program provides. */
#include "checks.h"

#include <ucontext.h>

static ucontext_t caller, callee;
static int a, *received;

static void run(unsigned high, unsigned low) { received = (int *)((uintptr_t)high << 32 | low); }

int main(void) {
    static char stack[1 << 16];
    getcontext(&callee);
    callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    callee.uc_link = &caller;
    makecontext(&callee, (void (*)(void))run, 2, (unsigned)((uintptr_t)&a >> 32), (unsigned)(uintptr_t)&a);
    swapcontext(&caller, &callee);
    MAYALIAS(received, &a);
}
