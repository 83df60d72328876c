#include "subject.c"

int glob_matches_spec(const char *text)
{
    return glob_matches("10.[0-9]*.[0-9]*.[0-9]* - [GP][EOU]*T /api/v[12]/* status=[45]0? *", text);
}
