/* The C library hands back addresses that it was given earlier, or its own. */
#include "checks.h"

#include <errno.h>
#include <getopt.h>
#include <time.h>

int main(void) {
    char line[] = "a b", setting[] = "KEY=value", value[] = "v", other[4], *rest, *end;
    strtok(line, " ");
    MAYALIAS(strtok(NULL, " "), line + 2);
    strtok_r(value, " ", &rest);
    MAYALIAS(rest, value + 1);
    strtol(line, &end, 10);
    MAYALIAS(end, line);
    NOALIAS(end, other);
    putenv(setting);
    MAYALIAS(getenv("KEY"), setting + 4);
    char *words[] = { "program", "-o", value, NULL };
    getopt(3, words, "o:");
    MAYALIAS(optarg, value);
    time_t now = 0;
    struct tm parts;
    MAYALIAS(gmtime(&now), localtime(&now));
    MAYALIAS(gmtime_r(&now, &parts), &parts);
    MAYALIAS(&errno, &errno);
    MAYALIAS(freopen("/dev/null", "r", stdin), stdin);
}
