// options: --entry classify --static words
#include <string.h>

struct word { const char *text; int token; };

int classify(const struct word *words, const char *name, int *lengths) // keys: words (selector)
{
    for (int tried = 0; words->text; words++, tried++) {
        lengths[tried] = (int)strlen(words->text); // static: strlen(words->text)
        if (strcmp(words->text, name) == 0)
            return words->token;
    }
    return -1;
}
