// options: --entry render --static template
#include <stdlib.h>
#include <string.h>

static int parse_number(const char **cursor)
{
    int number = 0;

    while (**cursor >= '0' && **cursor <= '9') // static: **cursor >= '0'
        number = number * 10 + *(*cursor)++ - '0';
    return number;
}

char *render(const char *template, const char *const *values, char *out)
{
    const char *hole;

    while ((hole = strchr(template, '$'))) { // static: strchr(template, '$')
        memcpy(out, template, hole - template);
        out += hole - template;
        template = hole + 1;
        out = stpcpy(out, values[parse_number(&template)]); // static: parse_number(&template)
    }
    return stpcpy(out, template);
}
