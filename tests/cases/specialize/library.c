// options: --entry f --static 'text=" 12 0x1f -3.5e2 Word,tail"' --gone strtol --gone strchr --gone strspn --gone htonl
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void f(const char *text, int d)
{
    char *end, copy[32];
    long first = strtol(text, &end, 10), second = strtol(end, &end, 0);

    strcpy(copy, strchr(text, 'W'));
    copy[strcspn(copy, ",")] = '\0';
    strcat(copy, "s");
    printf("%ld %ld %g %s\n", first, second + d, strtod(end, NULL), copy);
    printf("%d %d %zu\n", !!isupper((unsigned char)copy[0]), !!isdigit(d), strspn(text, " 0123456789"));
    printf("%d %d %x\n", strcmp(copy, "Words"), memcmp(copy, "X", 1) < 0, htonl(first));
}

#ifdef DRIVER
SPECIALIZED(void, f, (int d), (" 12 0x1f -3.5e2 Word,tail", d))
int main(void) { f_spec('7'), f_spec('x'); }
#endif
