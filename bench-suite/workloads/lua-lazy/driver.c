#include "../lua-pattern/driver.c"
