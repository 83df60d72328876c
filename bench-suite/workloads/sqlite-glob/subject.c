/* SQLite's own GLOB, unmodified. */
#define SQLITE_API static
#define SQLITE_EXTERN
#define SQLITE_OMIT_AUTOINIT
#include "sqlite3.c"

int glob_matches(const char *pattern, const char *text)
{
    return sqlite3_strglob(pattern, text) == 0;
}
