/* What a residual has where its source had variables, and compilers warn of. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct record { unsigned low : 3; int high : 4; char name[4]; } record;
int total;

static int undefined(int x, int is_taken) {
    if (is_taken == 1) return x / 0 + x % 0;
    if (is_taken == 2) return (x << 64) + (x >> -1);
    if (is_taken == 3) total /= 0, x <<= 32;
    if (is_taken == 4) return 2147483600 - 1 + 64 + (-168223685 << 10) + (-2147483647 - 1) / -1;
    return x;
}

static void compare(int x, unsigned char c, _Bool b, const int *p) {
    printf("%d %d %d %d ", (x < 3) == 2, (x < 3) < 2, b == 64, ~(x < 3) < -1);
    printf("%d %d %d %d ", (x & 4) == 3, (x | 4) != 0, (x & 4) == 4, (x | 4) > 3);
    printf("%d %d %d %d ", (x & -4) < 0, (x | -4) < 0, (x & 0x7f) >= 0, (signed char)(x | 1) <= 126);
    printf("%d %d %d %d ", c == 640, c < 255, c <= 255, (unsigned)x >= 0);
    printf("%d %d %lx %x ", (x && c) == 2, (x ? 4 : 6) == 6, ~(unsigned long)(x || b), ~b);
    printf("%d %d %d\n", c == c, *p < *p, p[1] == p[0]);
}

static void narrow(int x) {
    char bytes[2] = {x & 256, x};
    bytes[1] &= 0x1900;
    record.low = 13;
    record.high = 13;
    printf("%d %d %d %d ", bytes[0], bytes[1], record.low, record.high);
    record.low = x & 8;
    record.high = x | 15;
    printf("%d %d\n", record.low, record.high);
}

static void addresses(struct record *r, const char *text) {
    _Bool has_name = r->name;
    if (r->name && &total) printf("%d %d %d %d\n", has_name, !(text + 1), &r->name == 0, text == "other");
}

static void calls(const char *text, int x) {
    strlen(text);
    abs(x);
    malloc(1);
    printf("");
    printf("100%% %*d\n", 3, x, x);
}

int main(int count, char **words) {
    for (int x = -300; x < 300; x += 61) {
        compare(undefined(x, count - 1), x, x & 1, (int[]){x, 5});
        narrow(x);
    }
    addresses(&record, words[0]);
    calls(words[0], count);
    return 0;
}
