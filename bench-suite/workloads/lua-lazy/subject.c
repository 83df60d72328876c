#include "../lua-pattern/subject.c"
