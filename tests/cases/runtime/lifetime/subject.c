#include <setjmp.h>

unsigned hash(const char *key, unsigned x)
{
    for (; *key; key++)
        x = x * 33 ^ *key;
    return x;
}

int leap(int n, int x)
{
    jmp_buf back;
    if (setjmp(back))
        return n * x;
    longjmp(back, 1);
}
