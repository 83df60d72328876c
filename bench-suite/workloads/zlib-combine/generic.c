#include "subject.c"

uLong crc32_combine_spec(uLong first, uLong second)
{
    return crc32_combine(first, second, 1000000);
}
