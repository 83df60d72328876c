// options: --entry report --static 'format="i d s l"' --gone total
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static double total(const char *format, va_list list)
{
    double sum = 0;
    for (; *format; format++)
        switch (*format) {
        case 'i': sum += va_arg(list, int); break;
        case 'l': sum += (double)va_arg(list, long); break;
        case 'd': sum += va_arg(list, double); break;
        case 's': sum += (double)strlen(va_arg(list, const char *)); break;
        }
    return sum;
}

static double twice(const char *format, ...)
{
    va_list list, copy;
    va_start(list, format);
    va_copy(copy, list);
    double sum = total(format, list) + total(format, copy);
    va_end(copy);
    va_end(list);
    return sum;
}

static void say(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    vprintf(format, list);
    va_end(list);
}

void report(const char *format, int i, const char *s) { say("%d %g\n", i, twice(format, i, 0.5, s, 7L)); }

#ifdef DRIVER
SPECIALIZED(void, report, (int i, const char *s), ("i d s l", i, s))
int main(void) { report_spec(1, "abc"), report_spec(-4, ""); }
#endif
