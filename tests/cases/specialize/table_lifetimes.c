// options: --entry run --static length=8 --key per_path:step
// Tables that a constant must not stand for throughout, or not with the type that they seem to have.
#include <stdlib.h>
#include <string.h>

static long resized(int length, int x)
{
    int *table = malloc(length * sizeof *table);
    for (int i = 0; i < length; i++)
        table[i] = i + 1;
    long result = table[x & 7];
    table = realloc(table, length * sizeof *table);
    if (x & 1)
        table[2] = 77, result += table[x & 3];
    else
        result += table[x & 3] * 5;
    free(table);
    return result;
}

static long per_path(int length, int x)
{
    int step = 1;
    if (x & 1)
        step = 2;
    int table[length];
    table[0] = table[1] = table[2] = table[3] = table[4] = table[5] = table[6] = table[7] = step;
    long result = table[x & 7];
    if (x > 3)
        result += 100;
    return result + table[(x + 1) & 7] * 10 + step;
}

static long open_ended(int x)
{
    struct { long length; char text[1]; } *padded = malloc(sizeof *padded);
    struct { int length; char text[4]; } *doubled = malloc(2 * sizeof *doubled);
    padded->length = 8, memcpy(padded->text, "abcdefgh", 8);
    doubled->length = 12, memcpy(doubled->text, "abcdefghijkl", 12);
    long result = padded->text[x & 7];
    for (int i = 0; i < x + 3; i++)
        result = result * 3 + doubled->text[i];
    free(padded), free(doubled);
    return result;
}

long run(int length, int which, int x)
{
    return which == 0 ? resized(length, x) : which == 1 ? per_path(length, x) : open_ended(x);
}

#ifdef DRIVER
SPECIALIZED(long, run, (int which, int x), (8, which, x))
int main(void)
{
    for (int which = 0; which < 3; which++)
        for (int x = 0; x < 9; x++)
            printf("%ld\n", run_spec(which, x));
}
#endif
