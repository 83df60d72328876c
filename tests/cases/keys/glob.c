// options: --entry matches --static pattern
#include <stddef.h>

int matches(const char *pattern, const char *text) // keys: pattern (selector), star (selector)
{
    const char *star = NULL, *resume = NULL;

    while (*text) {
        if (*pattern == '*') { // static: *pattern == '*'
            star = ++pattern;
            resume = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (star) {
            pattern = star;
            text = ++resume;
        } else {
            return 0;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}
