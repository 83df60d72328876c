// options: --entry step --static rule --static gain
// Structs, `long double`, complex and 128-bit numbers cross every boundary: static, dynamic, returned and passed on.
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct small { float x; int tag; };
struct large { long cells[5]; long double total; };
struct rule { int rounds; const char *format; };

struct small (*adjust)(struct small, struct large);

static struct large grow(struct large state, int depth)
{
    state.cells[depth % 5] += depth;
    return depth ? grow(state, depth - 1) : state;
}

struct large step(struct rule rule, struct small small, long double gain, struct large state, __int128 wide,
                  double complex z, char *text)
{
    for (int i = 0; i < rule.rounds; i++) {
        small = adjust(small, state);
        state.total = state.total * gain + sqrtl(small.x) + creal(z * z);
        state.cells[i % 5] += div(small.tag, 3).rem + (long)(wide / (i + 7) >> 40);
    }
    sprintf(text, rule.format, small.tag, small.x, state.total, "end");
    return state.total > 0 ? grow(state, small.tag % 9) : state;
}

#ifdef DRIVER
#include "driver.h"

static struct small bump(struct small small, struct large state)
{
    return (struct small){ small.x + 1.5f, small.tag + (int)(state.cells[4] & 15) };
}

int main(void)
{
    adjust = bump;
    struct rule rules[] = { { 3, "%d %g %.20Lg %s" }, { 0, "%x %a %La %2s" }, { 7, "%5d|%f|%Le|%s" } };
    rts_step_fn versions[3];
    for (int i = 0; i < 3; i++)
        versions[i] = SPECIALIZE(step, rules[i], 1.0L / (i + 3));
    for (int n = 0; n < 12; n++) {
        char texts[2][200];
        struct small small = { n * 0.25f, n };
        struct large state = { { 1, 2, 3, 4, n }, n - 5.1L };
        __int128 wide = (__int128)(n - 4) * 0x123456789abcdefL * 1000;
        struct large got = versions[n % 3](small, state, wide, n + 2 * I, texts[0]);
        struct large expected = step(rules[n % 3], small, 1.0L / (n % 3 + 3), state, wide, n + 2 * I, texts[1]);
        CHECK(!memcmp(got.cells, expected.cells, sizeof got.cells) && got.total == expected.total);
        CHECK(!strcmp(texts[0], texts[1]));
    }
}
#endif
