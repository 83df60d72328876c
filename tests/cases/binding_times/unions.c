// options: --entry pun --static s
#include <string.h>

union word { int whole; short halves[2]; char low; };

int pun(int s, int d)
{
    union word one, other;
    struct { unsigned kind : 4, rest : 4; int size; } bits = { 0 };
    int bytes = s, copy, sum;

    one.whole = s;
    sum = one.halves[1] + 1; // static: one.halves[1] + 1
    one.low = (char)d;
    sum += one.whole + 1; // dynamic: one.whole + 1
    sum += one.halves[1] + 2; // static: one.halves[1] + 2

    other.whole = d;
    other.low = (char)s;
    sum += other.low + 1; // static: other.low + 1
    sum += other.whole + 1; // dynamic: other.whole + 1

    bits.kind = d;
    bits.rest = s;
    sum += bits.kind + 1; // dynamic: bits.kind + 1
    sum += bits.size + 1; // static: bits.size + 1

    memcpy(&copy, &bytes, sizeof copy);
    sum += copy + 1; // static: copy + 1
    ((char *)&bytes)[1] = (char)d;
    return sum + (bytes + 1); // dynamic: bytes + 1
}
