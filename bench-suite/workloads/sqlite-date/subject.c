/* The function that SQLite reads dates with, unmodified. Its format gives each group's width, range and separator. */
#define SQLITE_API static
#define SQLITE_EXTERN
#define SQLITE_OMIT_AUTOINIT
#include "sqlite3.c"

long read_timestamp(const char *format, const char *text)
{
    int part[6] = { 0 };
    long digest = getDigits(text, format, &part[0], &part[1], &part[2], &part[3], &part[4], &part[5]);

    for (int i = 0; i < 6; i++)
        digest = digest * 64 + part[i];
    return digest;
}
