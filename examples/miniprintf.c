/* A small printf. With the format known, all that is left of it is its output calls:
 *
 *   pefacts specialize examples/miniprintf.c --entry miniprintf --static 'fmt="<%d,%d>"'
 */
#include <stdio.h>
#include <stdlib.h>

void putint(int value)
{
    printf("%d", value);
}

void miniprintf(const char *fmt, const int *val)
{
    int i = 0;

    while (*fmt != '\0') {
        if (*fmt != '%') {
            putchar(*fmt);
        } else {
            switch (*++fmt) {
            case 'd':
                putint(val[i++]);
                break;
            case '%':
                putchar('%');
                break;
            default:
                abort();
            }
        }
        fmt++;
    }
}
