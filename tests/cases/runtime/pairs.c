// options: --entry turn --static form
// Neighbouring doubles that are computed alike, with places that overlap and values that are used again.
struct point { double x, y; };

static struct point times(struct point a, struct point b)
{
    return (struct point){ a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x };
}

double turn(int form, double *to, const double *from, double scale)
{
    static const struct point factors[] = { { 1, -0.0 }, { 0.25, 1 }, { -0.5, 0.75 } };
    struct point p = { from[0], from[1] }, q = { to[0], to[1] };
    switch (form) {
    case 0 ... 2: p = times(factors[form], p); break;
    case 3: p = times(q, p); break;
    case 4: p = (struct point){ p.y / scale - q.x, p.x / scale - q.y }; break;
    case 5: p = (struct point){ p.x + q.y, p.y - q.x }; break;
    case 6: to[0] = from[0] * 3, to[1] = from[1] * 3; return 0;
    case 7: to[4] = scale, p.y = from[1]; break;
    case 8: to[1] = p.y * q.y + 2, to[0] = q.x * p.x + 5; return 0;
    }
    to[0] = q.x + p.x, to[1] = q.y + p.y;
    to[2] = q.x - p.x, to[3] = q.y - p.y;
    return form % 2 ? p.x : scale;
}

#ifdef DRIVER
#include "driver.h"

int main(void)
{
    for (int form = 0; form < (IS_JIT ? 9 : 1); form++) {
        rts_turn_fn version = SPECIALIZE(turn, form);
        for (int from = 0; from < 8; from++) {
            double got[9] = { 1.5, -0.0, 0.1, 1e300, -7, 0, 3.25, -1e-9, 11 }, wanted[9];
            memcpy(wanted, got, sizeof got);
            CHECK(version(got + 2, got + from, 0.3) == turn(form, wanted + 2, wanted + from, 0.3));
            CHECK(!memcmp(got, wanted, sizeof got));
        }
    }
}
#endif
