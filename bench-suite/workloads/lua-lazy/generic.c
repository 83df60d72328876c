#include "subject.c"

long lua_find_spec(const char *text, size_t length)
{
    return lua_find("%f[%u](%u+) (.-)%s%a+=([1-5])0?%d%s[^=]*=%d-%3", text, length);
}
