/* Addresses go to a thread, come back from it, and wait in its own storage. */
#include "checks.h"

#include <pthread.h>

static int a, b, c, other, *once_set;
static pthread_key_t key;
static _Thread_local int *local;

static void initialize(void) { once_set = &c; }
static void destroy(void *value) { MAYALIAS(value, &b); }

static void *work(void *argument) {
    MAYALIAS(argument, &a);
    NOALIAS(argument, &other);
    pthread_setspecific(key, &b);
    local = pthread_getspecific(key);
    pthread_exit(local);
}

int main(void) {
    pthread_t thread;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void *result;
    pthread_key_create(&key, destroy);
    pthread_create(&thread, NULL, work, &a);
    pthread_join(thread, &result);
    MAYALIAS(result, &b);
    pthread_once(&once, initialize);
    MAYALIAS(once_set, &c);
}
