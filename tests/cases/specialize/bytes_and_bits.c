// options: --entry f --static s=0x1234
// One object is seen as several types, partly known and partly not.
#include <string.h>

struct flags { unsigned low : 3; int middle : 7; unsigned high : 12; };
union word { unsigned whole; unsigned char bytes[4]; float real; struct flags flags; };
struct pair { short a; long b; };

static struct pair swap(struct pair p, int d)
{
    if (d & 1)
        return (struct pair){ (short)p.b, p.a };
    return p;
}

long f(int s, int d)
{
    union word w = { (unsigned)s }, v;
    long sum = w.bytes[1] + w.flags.middle;
    char text[8] = "abc";

    w.flags.middle = -3;
    sum += w.whole;
    w.bytes[2] = (unsigned char)d;
    sum += w.bytes[0] + w.flags.high;
    v.real = (float)d;
    v.bytes[0] = 1;
    w.flags.low = (unsigned)d;
    memcpy(text + 3, &w, 2);
    struct pair p = swap((struct pair){ (short)s, d }, d);
    return sum + v.whole + w.whole + (long)strlen(text) + p.a * 3 + p.b;
}

#ifdef DRIVER
SPECIALIZED(long, f, (int d), (0x1234, d))
int main(void)
{
    for (int d = 0; d < 5; d++)
        printf("%ld\n", f_spec(d * 37));
}
#endif
