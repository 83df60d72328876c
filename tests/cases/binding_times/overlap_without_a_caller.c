// options: --entry f --static text --static context --static code --static cells --static ratios
#include <string.h>

static int limits[2] = { 3, 4 };

int f(const char *text, const void *context, const int *code, int *cells, const float *ratios, int d)
{
    int sum = 0;

    for (int i = 0; i < 2; i++) {
        cells[i] = d;
        sum += text[i] + 1; // dynamic: text[i] + 1
        sum += code[i] + 1; // dynamic: code[i] + 1
        sum += limits[i] + 1; // dynamic: limits[i] + 1
        sum += ratios[i] + 1; // static: ratios[i] + 1
    }
    sum += memcmp(context, "ab", 2) + 1; // dynamic: memcmp(context, "ab", 2) + 1
    sum += *(const int *)context + 1; // dynamic: *(const int *)context + 1
    return sum + (*(const double *)context + 1); // static: *(const double *)context + 1
}
