// options: --entry f --static width=3
#include <wchar.h>

int f(int width, int x)
{
    wchar_t format[] = { '%', '0' + width, 'd', '%', 'n', 0 }, text[16];
    int written = 0;

    swprintf(text, 16, format, x, &written);
    return written * 100 + text[2];
}

#ifdef DRIVER
SPECIALIZED(int, f, (int x), (3, x))
int main(void) { printf("%d %d\n", f_spec(7), f_spec(12345)); }
#endif
