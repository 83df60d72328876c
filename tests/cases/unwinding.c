/* Under -fexceptions, pthread_exit and cancellation run the cleanups of the frames that they leave. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static int released, cancelled;

static void release(int *resource) { printf("release %d\n", *resource); released++; }
static void on_cancel(void *name) { printf("cancelled %s\n", (char *)name); cancelled++; }

static void leave_if(int wanted) { if (wanted) pthread_exit(NULL); }

static void nested(int step)
{
    int outer __attribute__((cleanup(release))) = 10;
    leave_if(step == 0);
    for (int turn = 1; turn <= 2; turn++) {
        int first __attribute__((cleanup(release))) = 20 + turn, second __attribute__((cleanup(release))) = 30;
        second += turn;
        leave_if(step == turn);
        if (turn == 1)
            continue;
        outer++;
    }
    leave_if(step == 3);
}

#ifndef __clang__
/* A jump past a declaration does not cancel its cleanup. */
static void *entering(void *by_goto)
{
    if (by_goto)
        goto inside;
    switch (released) {
        int skipped __attribute__((cleanup(release)));
    default:
    inside:
        skipped = 40;
        int declared __attribute__((cleanup(release))) = 41;
        leave_if(skipped);
    }
    return NULL;
}
#endif

static void *exiting(void *step)
{
    int own __attribute__((cleanup(release))) = 1;
    nested(*(int *)step);
    return NULL;
}

static void *waiting(void *name)
{
    pthread_cleanup_push(on_cancel, name);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    for (int step = 0; step < 5; step++) {
        pthread_create(&thread, NULL, exiting, &step);
        pthread_join(thread, NULL);
    }
    pthread_create(&thread, NULL, waiting, "waiter");
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    printf("%d %d\n", released, cancelled);
#ifndef __clang__
    for (int by_goto = 0; by_goto < 2; by_goto++) {
        pthread_create(&thread, NULL, entering, by_goto ? &thread : NULL);
        pthread_join(thread, NULL);
    }
#endif
    return 0;
}
