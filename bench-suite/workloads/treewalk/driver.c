#include "../driver.h"

long apply_spec(long x);

static void prepare(void) {}

static void run(void)
{
    for (int i = 0; i < 32; i++)
        mix(apply_spec(rnd() % 100000));
}
