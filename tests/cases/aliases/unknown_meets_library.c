/* One end of a hand-over is in the library table, and the other is unknown code. */
#define _GNU_SOURCE
#include "checks.h"
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static int a, b, c;
static void *work(void *unused) { return &c; }

int main(void) {
    int ends[2];
    void *first = &a, *second = &b, *raw, *plain, *result;
    pipe(ends);
    write(ends[1], &first, sizeof first);
    syscall(SYS_read, ends[0], &raw, sizeof raw);
    MAYALIAS(raw, &a);
    syscall(SYS_write, ends[1], &second, sizeof second);
    read(ends[0], &plain, sizeof plain);
    MAYALIAS(plain, &b);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    while (pthread_tryjoin_np(thread, &result)) continue;
    MAYALIAS(result, &c);
}
