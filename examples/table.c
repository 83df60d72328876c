/* Prints a table in a format that is known only when the program runs. docs/run-time.md tells how to build it.
 *
 *   table FORMAT          prints each number and its square
 *   table FORMAT source   prints the specialized function as C
 */
#include <stdio.h>
#include <stdlib.h>

#include "rts_miniprintf.h"

static int print_source(const char *format)
{
    char *source = rts_miniprintf_source(format);
    if (!source) {
        fprintf(stderr, "%s\n", rts_miniprintf_why(NULL));
        return 1;
    }
    fputs(source, stdout);
    free(source);
    return 0;
}

static int print_table(const char *format)
{
    rts_miniprintf_fn print_row = rts_miniprintf(format);
    const char *why = rts_miniprintf_why(print_row);
    if (why)
        fprintf(stderr, "%s\n", why);
    if (!print_row)
        return 1;

    for (int n = 1; n <= 3; n++) {
        print_row((int[]){ n, n * n });
        putchar('\n');
    }
    rts_miniprintf_release(print_row);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: table FORMAT [source], with at most two %d in FORMAT\n", stderr);
        return 2;
    }
    return argc > 2 ? print_source(argv[1]) : print_table(argv[1]);
}
