#include "subject.c"

long regexp_find_spec(const char *text, int length)
{
    static const uint8_t *bytecode;

    if (!bytecode)
        bytecode = regexp_compile("\\b(\\d{1,3})(?:\\.\\d{1,3}){3} - (?!HEAD)\\w+ .*?\\.(png|json)(?= status=[45])");
    return regexp_find(bytecode, text, length);
}
