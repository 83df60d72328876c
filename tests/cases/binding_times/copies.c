// options: --entry copy --static s --static name
#include <math.h>
#include <stdio.h>
#include <string.h>

struct span { int start, end; };

static int first(const char *text) { return text[0] + 1; } // varies: text[0] + 1

int copy(int s, const char *name, int d)
{
    struct span one = { s, d }, other, list[3] = { { 0 } };
    char buffer[8];
    int read = s, sum;

    other = one;
    sum = other.start + 1; // static: other.start + 1
    sum += other.end + 1; // dynamic: other.end + 1
    list[s] = one;
    sum += list[1].start + 1; // static: list[1].start + 1
    sum += list[1].end + 1; // dynamic: list[1].end + 1

    sum += strlen(name) + 1; // static: strlen(name) + 1
    sum += cos(s) > 0; // static: cos(s) > 0
    fgets(buffer, sizeof buffer, stdin);
    sum += strlen(buffer) + 1; // dynamic: strlen(buffer) + 1
    sum += first(name) + first(buffer);
    scanf("%d", &read);
    sum += read + 1; // dynamic: read + 1
    return sum;
}
