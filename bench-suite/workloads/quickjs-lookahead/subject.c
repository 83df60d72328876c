#include "../quickjs-regexp/subject.c"
