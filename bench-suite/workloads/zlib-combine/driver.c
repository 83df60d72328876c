#include "../driver.h"

unsigned long crc32_combine_spec(unsigned long first, unsigned long second);

static void prepare(void) {}

static void run(void)
{
    for (int i = 0; i < 256; i++) {
        unsigned long first = rnd(), second = rnd();

        mix(crc32_combine_spec(first, second));
    }
}
