// options: --entry f --static zero=0.0 --static one=1.0f
// Floats get no algebra, and constants come back bit for bit.
#include <math.h>

void f(double zero, float one, double x, double *out)
{
    out[0] = x * zero;
    out[1] = x + zero;
    out[2] = x * one - x;
    out[3] = -zero;
    out[4] = one / 3 + x;
    out[5] = sin(one) + pow(2, -1074);
    out[6] = one / zero;
    out[7] = (double)((long double)one / 3);
}

#ifdef DRIVER
SPECIALIZED(void, f, (double x, double *out), (0.0, 1.0f, x, out))
int main(void)
{
    double inputs[] = { -0.0, -2, INFINITY, 1e-310 }, out[8];
    for (int i = 0; i < 4; i++) {
        f_spec(inputs[i], out);
        for (int j = 0; j < 8; j++)
            isnan(out[j]) ? puts("nan") : printf("%a\n", out[j]);
    }
}
#endif
