#include "subject.c"

long read_timestamp_spec(const char *text)
{
    return read_timestamp("40f-21a-21d 20c:20e:20e", text);
}
