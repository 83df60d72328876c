#include "subject.c"

long apply_spec(long x)
{
    return apply("? < x 2 0 + 1 f ? % x 2 + * x 3 1 / x 2", x);
}
