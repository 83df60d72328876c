/* A conversion is left out only where C makes the same one. */
#include <stdio.h>

struct fields { unsigned small : 3; unsigned whole : 32; unsigned long long wide : 40; signed char tiny : 2; };

__attribute__((noinline)) static void show(int i, unsigned u, signed char c, float f, long l, struct fields *s) {
    printf("%ld %lu %ld\n", (long)i * i, (unsigned long)u + u, (long)(u + u));
    printf("%d %d %d\n", (long)i < (long)u, (unsigned)i < 10, (unsigned char)c == 255);
    printf("%g %g %g\n", (double)(i / 7), (double)i / 7, (float)l / 3 + (double)f * f);
    printf("%ld %lu\n", 1L << (c & 63), (unsigned long)(unsigned)c >> 1);
    printf("%u %d %llx\n", (unsigned)s->small - 9, s->small - 9 < 0, (unsigned long long)s->wide << 20);
    printf("%d %d %ld\n", s->whole - 1 > 0, (_Bool)f + (_Bool)(l << 32), c < 0 ? (long)i : (long)u);
    printf("%d %d %d\n", - -i, !i == !u, ~(i & 0xff0) | (c ^ -8));
    printf("%d %d\n", !(f / f < 1), !(f / f >= 1));
    c += 200, s->small += 7, s->tiny--, i /= 2.5, u >>= c & 7, f *= 0.1;
    printf("%d %d %d %d %u %a\n", c, s->small, s->tiny, i, u, f);
}

int main(void) {
    struct fields fields = { 5, 0, 0xffffffffff, -2 };
    show(-2000000000, 4000000000u, -1, 0.3f, 16777217, &fields);
    show(9, 0, 40, 0.0f, 1, &fields);
    return 0;
}
