/* Calls the specialized entry on generated inputs. Each trial runs in a process of its own, so that one which crashes
 * costs only itself.
 *
 *   driver run TRIAL...    for each trial that ends: its number and a hash of all that its calls did
 *   driver time TRIAL...   for each trial that ends: its number and the nanoseconds that a call takes
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum kind { BOOLEAN, INTEGER, CHARACTER, FLOAT, DOUBLE };

/* `count` scalars in a row. A list of these ends with a count of zero. */
struct run { enum kind kind; size_t offset, size, count; };

enum { BUFFER_SIZE = 1 << 18, GUARD_SIZE = 1 << 20, CALLS = 3 };

static unsigned long long state, hash;
static int trial;

static unsigned long long next(void)
{
    unsigned long long mixed = state += 0x9e3779b97f4a7c15ull;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ull;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebull;
    return mixed ^ mixed >> 31;
}

/* Half of the trials use only small counts and indexes, which most functions accept. */
static long long any_integer(void)
{
    switch (trial % 2 ? next() % 4 : 0) {
    case 0: return next() % (trial % 4 == 2 ? 200 : 12);
    case 1: return (long long)(next() % 2001) - 1000;
    case 2: return (1ull << next() % 64) - next() % 2;
    default: return next() >> next() % 64;
    }
}

static double any_real(void)
{
    static const double special[] = { 0.0, -0.0, 1.0, -1.0, 1e30, 1e-30, 1.0 / 0.0, 0.0 / 0.0 };
    if (trial % 4 == 3 && next() % 4 == 0)
        return special[next() % 8];
    return ((double)(next() % 200001) - 100000) / 1024;
}

static void fill(void *object, const struct run *runs)
{
    for (; runs->count; runs++) {
        for (size_t i = 0; i < runs->count; i++) {
            long long integer[2] = { any_integer(), 0 };
            double real = any_real();
            float single = real;
            if (runs->kind == BOOLEAN)
                integer[0] = next() & 1;
            if (runs->kind == CHARACTER)
                integer[0] = next() % 24 ? ' ' + next() % 95 : 0;
            void *value = runs->kind == FLOAT ? (void *)&single : runs->kind == DOUBLE ? (void *)&real : integer;
            memcpy((char *)object + runs->offset + i * runs->size, value, runs->size);
        }
    }
}

static void observe_bytes(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3ull;
}

/* Padding is not looked at, and one NaN is as good as another. */
static void observe(const void *object, const struct run *runs)
{
    for (; runs->count; runs++) {
        for (size_t i = 0; i < runs->count; i++) {
            union { float single; double real; char bytes[16]; } value;
            memcpy(&value, (const char *)object + runs->offset + i * runs->size, runs->size);
            if (runs->kind == FLOAT ? value.single == value.single : runs->kind != DOUBLE || value.real == value.real)
                observe_bytes(&value, runs->size);
        }
    }
}

/* An array of random elements, between pages that cannot be touched. */
static char *buffer(size_t stride, const struct run *runs)
{
    char *start = (char *)mmap(0, BUFFER_SIZE + 2 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD_SIZE;
    mprotect(start, BUFFER_SIZE, PROT_READ | PROT_WRITE);
    for (size_t offset = 0; offset + stride <= BUFFER_SIZE; offset += stride)
        fill(start + offset, runs);
    return start;
}

static void observe_buffer(const char *start, size_t stride, const struct run *runs)
{
    for (size_t offset = 0; offset + stride <= BUFFER_SIZE; offset += stride)
        observe(start + offset, runs);
}

/* A pointer that is returned: its place in `start`'s buffer, if it is there. */
static void observe_pointer(const char *pointer, const char *start)
{
    size_t offset = (size_t)pointer - (size_t)start;
    if (offset <= BUFFER_SIZE)
        observe_bytes(&offset, sizeof offset);
}

/* prepare, call and observe_effects */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void run_trial(int is_timed, FILE *report)
{
    struct itimerval limit = { .it_value = { 1, 0 } };
    setitimer(ITIMER_REAL, &limit, 0);
    FILE *output = is_timed ? fopen("/dev/null", "w") : tmpfile();
    dup2(fileno(output), 1);
    dup2(fileno(output), 2);
    state = trial;
    if (is_timed) {
        prepare();
        call();
        for (long count = 1;; count *= 4) {
            double start = now();
            for (long i = 0; i < count; i++)
                call();
            double taken = now() - start;
            if (taken > 1e6) {
                fprintf(report, "%d %f\n", trial, taken / count);
                return;
            }
        }
    }
    for (int i = 0; i < CALLS; i++) {
        prepare();
        call();
        observe_effects();
    }
    fflush(0);
    rewind(output);
    for (int byte; (byte = getc(output)) != EOF;)
        observe_bytes(&(char){ byte }, 1);
    fprintf(report, "%d %llx\n", trial, hash);
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        trial = atoi(argv[i]);
        if (fork() == 0) {
            FILE *report = fdopen(fcntl(1, F_DUPFD, 3), "w");
            run_trial(strcmp(argv[1], "time") == 0, report);
            fclose(report);
            _exit(0);
        }
        wait(0);
    }
    return 0;
}
