/* Numbers beside a pointer, and lengths taken from pointers, do not carry it elsewhere. */
#include "checks.h"

struct buffer { char *start; int length; char name[12]; int *owner; };
static int a, b;

int main(void) {
    char text[8] = "abc", other[8];
    struct buffer buffer = { text, 0, "name", &a }, second = { other, 0, "", &b };
    buffer.length = strchr(text, 'c') - text;
    second.length = buffer.length;
    strcpy(second.name, buffer.name);
    NOALIAS(second.start + second.length, text + 2);
    NOALIAS(second.owner, &a);
    MAYALIAS(buffer.start + second.length, text + 2);
}
