/* Accesses that are right only because of a union, an attribute or a character type stay right when optimized. */
#include <stdio.h>
#include <string.h>

union pun { float real; unsigned bits; struct { unsigned short low, high; } halves; unsigned char bytes[4]; };
typedef unsigned __attribute__((may_alias)) any_word;
typedef unsigned __attribute__((may_alias, aligned(1))) loose_word;
struct __attribute__((packed)) header { char kind; struct { long size; int rows[3]; } body; unsigned flags : 11; };

__attribute__((noinline)) static unsigned through_union(union pun *pun, float *same) {
    *same = 1.0f;
    pun->halves.low += 1;
    return pun->bits + pun->bytes[3];
}

__attribute__((noinline)) static float through_attribute(float *real, void *same) {
    *real = 2.0f;
    *(any_word *)same ^= 0x80000000;
    return *real;
}

__attribute__((noinline)) static int across_rows(int (*grid)[2][2], int index) {
    const int *flat = (const int *)grid;
    return flat[index];
}

int main(void) {
    union pun pun;
    float real;
    printf("%x %g\n", through_union(&pun, &pun.real), through_attribute(&real, &real));

    char buffer[32] = "0123456789";
    *(loose_word *)(buffer + 1) += 0x01010101;
    puts(buffer);

    struct header header;
    memset(&header, 1, sizeof header);
    header.body.size *= 3, header.body.rows[1]--, header.flags ^= 0x7f0;
    printf("%lx %x %x\n", header.body.size, header.body.rows[1], header.flags);

    int grid[2][2] = { { 1, 2 }, { 3, 4 } };
    printf("%d\n", across_rows(&grid, 3));
    return 0;
}
