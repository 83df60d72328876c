// options: --entry same --static pattern
#include <string.h>

struct reader { const char *next; };

static int take(struct reader *reader) { return *reader->next++; } // varies: *reader->next++

int same(const char *pattern, const char *text, int d)
{
    char copy[2] = { pattern[0], (char)d };
    struct reader wanted = { pattern }, given = { text }, found = { pattern };
    int sum = take(&wanted) + 1; // static: take(&wanted) + 1

    sum += take(&given) + 1; // dynamic: take(&given) + 1
    found.next = memchr(copy, pattern[0], 1);
    return sum + (found.next[1] + 1); // dynamic: found.next[1] + 1
}
