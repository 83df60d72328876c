#include "../driver.h"

long read_timestamp_spec(const char *text);

enum { N = 256 };
static char stamps[N][32];

static void prepare(void)
{
    for (int i = 0; i < N; i++) {
        unsigned r = rnd(), s = rnd();

        snprintf(stamps[i], sizeof stamps[i], "%04u-%02u-%02u %02u:%02u:%02u", 1970 + r % 80, 1 + (r >> 8) % 12,
                 1 + (r >> 16) % 32, s % 24, (s >> 8) % 60, (s >> 16) % 61);
        if (rnd() % 16 == 0)
            stamps[i][rnd() % 19] = '#';
    }
}

static void run(void)
{
    for (int i = 0; i < N; i++)
        mix((uint64_t)read_timestamp_spec(stamps[rnd() % N]));
}
