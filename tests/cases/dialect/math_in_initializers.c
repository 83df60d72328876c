/* GCC computes calls of the math library in the initializers of static objects. */
#include <math.h>
#include <stdio.h>

static const double diagonal = sqrt(2), steps[] = {floor(-1.5), round(2.5), copysign(fabs(-3.0), -0.0)};

int main(void) {
    static float small = sqrtf(3);
    printf("%a %a %g %g %g\n", diagonal, small, steps[0], steps[1], steps[2]);
    return 0;
}
