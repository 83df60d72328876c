#include "../driver.h"

int glob_matches_spec(const char *text);

enum { N = 256 };
static char lines[N][96];

static void prepare(void)
{
    for (int i = 0; i < N; i++)
        log_line(lines[i], sizeof lines[i]);
}

static void run(void)
{
    for (int i = 0; i < N; i++)
        mix((uint64_t)glob_matches_spec(lines[rnd() % N]));
}
