#include "../quickjs-regexp/driver.c"
