/* The C library runs the program's code for a custom stream, a thread's end and a signal with a value. */
#define _GNU_SOURCE
#include "checks.h"
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int a, b, c;
static void *seen, *cleaned, *signalled;
static ssize_t put(void *cookie, const char *bytes, size_t size) { return seen = cookie, size; }
static void clean(void *address) { cleaned = address; }
static void *work(void *address) {
    pthread_cleanup_push(clean, address);
    pthread_exit(NULL);
    pthread_cleanup_pop(0);
}
static void handle(int number, siginfo_t *info, void *context) { signalled = info->si_value.sival_ptr; }

int main(void) {
    FILE *stream = fopencookie(&a, "w", (cookie_io_functions_t){ .write = put });
    fputs("text", stream), fflush(stream);
    MAYALIAS(seen, &a);
    pthread_t thread;
    pthread_create(&thread, NULL, work, &b), pthread_join(thread, NULL);
    MAYALIAS(cleaned, &b);
    struct sigaction action = { .sa_sigaction = handle, .sa_flags = SA_SIGINFO };
    sigaction(SIGUSR1, &action, NULL);
    sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_ptr = &c });
    MAYALIAS(signalled, &c);
    char value[] = "value", *words[] = { "name", "-x", value, NULL };
    getopt(3, words, "x:");
    MAYALIAS(optarg, value);
}
