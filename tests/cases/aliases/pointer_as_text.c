/* An address is printed and parsed, and sent through a pipe and a file. */
#include "checks.h"

#include <unistd.h>

static int a, b, c, d, other;

int main(void) {
    char text[32], digits[32];
    void *back;
    snprintf(text, sizeof text, "%p", (void *)&a);
    sscanf(text, "%p", &back);
    MAYALIAS(back, &a);
    NOALIAS(back, &other);
    sprintf(digits, "%lu", (unsigned long)&b);
    MAYALIAS((void *)strtoul(digits, NULL, 10), &b);

    int ends[2], *sent = &c, *received;
    if (pipe(ends) || write(ends[1], &sent, sizeof sent) < 0 || read(ends[0], &received, sizeof received) < 0) return 1;
    MAYALIAS(received, &c);
    FILE *file = tmpfile();
    int *saved = &d, *restored;
    fwrite(&saved, sizeof saved, 1, file);
    rewind(file);
    if (fread(&restored, sizeof restored, 1, file) != 1) return 1;
    MAYALIAS(restored, &d);
}
