/* `rounds COUNT THREADS` generates, calls and releases in each thread, and fails if memory grows. */
#include <pthread.h>

#include "../driver.h"

unsigned hash(const char *key, unsigned x);

static long rounds;

static void *work(void *id)
{
    for (long round = 0; round < rounds; round++) {
        char key[48];
        sprintf(key, "%ld/%ld", (long)id, round);
        rts_hash_fn version = SPECIALIZE(hash, key);
        CHECK(version(round) == hash(key, round));
        rts_hash_release(version);
    }
    return 0;
}

static long kilobytes_after(long count, long threads)
{
    pthread_t ids[16];
    long size, resident;
    rounds = count;
    for (long i = 0; i < threads; i++)
        CHECK(!pthread_create(&ids[i], 0, work, (void *)i));
    for (long i = 0; i < threads; i++)
        pthread_join(ids[i], 0);
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%ld %ld", &size, &resident) == 2);
    fclose(file);
    return resident * 4;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    long count = atol(argv[1]), threads = atol(argv[2]);
    long warm = kilobytes_after(count / 10 + 1, threads), end = kilobytes_after(count, threads);
    printf("%ld KB resident when warm, %ld KB at the end\n", warm, end);
    CHECK(end - warm < 512 * threads);
}
