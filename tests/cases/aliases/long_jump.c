/* A store is seen after a jump back, and a handler's after a signal. */
#include "checks.h"

#include <setjmp.h>
#include <signal.h>

static jmp_buf landing;
static int a, b, c, other, *volatile signalled;

static void fail(int *volatile *error) {
    *error = &a;
    longjmp(landing, 1);
}

static void handle(int number, siginfo_t *information, void *context) {
    signalled = information->si_value.sival_ptr;
}

int getpid(void);

int main(void) {
    int *volatile error = &b;
    if (!setjmp(landing)) fail(&error);
    MAYALIAS(error, &a);
    NOALIAS(error, &other);
    struct sigaction action = { .sa_sigaction = handle, .sa_flags = SA_SIGINFO };
    sigaction(SIGUSR1, &action, NULL);
    sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_ptr = &c });
    MAYALIAS(signalled, &c);
}
