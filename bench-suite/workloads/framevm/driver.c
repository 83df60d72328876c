#include "../driver.h"

double interpret_spec(int argument);

static void prepare(void) {}

/* From 13 on, the guest runs out of frames. */
static void run(void)
{
    for (int i = 0; i < 32; i++)
        mix((int64_t)interpret_spec(rnd() % 15));
}
