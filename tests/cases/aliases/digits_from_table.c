/* An address is spelled with a table of digits and read back, as the bindings of scripting languages do. */
#include "checks.h"
#include <ctype.h>

static void pack(char *text, const unsigned char *bytes) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < sizeof(void *); i++) *text++ = digits[bytes[i] >> 4], *text++ = digits[bytes[i] & 15];
}
static int value(char digit) { return isdigit(digit) ? digit - '0' : toupper(digit) - 'A' + 10; }
static void unpack(unsigned char *bytes, const char *text) {
    for (size_t i = 0; i < sizeof(void *); i++) bytes[i] = value(text[2 * i]) * 16 + value(text[2 * i + 1]);
}

int main(void) {
    int target, other, *sent = &target, *received;
    char text[2 * sizeof sent];
    pack(text, (unsigned char *)&sent);
    unpack((unsigned char *)&received, text);
    MAYALIAS(received, &target);
    NOALIAS(received, &other);
}
