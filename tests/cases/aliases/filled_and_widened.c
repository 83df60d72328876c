/* The bytes of an address go through `memset`, and its text through wide strings. */
#include "checks.h"
#include <wchar.h>

int main(void) {
    int a, b, *from = &a, *to;
    for (size_t i = 0; i < sizeof from; i++) memset((char *)&to + i, ((unsigned char *)&from)[i], 1);
    MAYALIAS(to, &a);
    char text[32];
    wchar_t wide[32], copy[32];
    sprintf(text, "%p", (void *)&b);
    mbstowcs(wide, text, 32);
    wcscpy(copy, wide);
    union { uintptr_t bits; void *address; } cell = { wcstoull(copy, NULL, 16) };
    MAYALIAS(cell.address, &b);
}
