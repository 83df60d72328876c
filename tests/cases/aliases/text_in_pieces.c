/* The text of an address is appended, cut and scanned piece by piece. */
#include "checks.h"

int main(void) {
    int target;
    struct { char name[8], handle[64]; } message;
    char line[96], word[64];
    sprintf(line, "a rather long name: %p", (void *)&target);
    sscanf(line, "%[^\n]", word);
    strcpy(message.handle, word + 20);
    void *found;
    sscanf(message.handle, "%p", &found);
    MAYALIAS(found, &target);
    char *volatile start = malloc(64), *copy = malloc(64);
    sscanf(line, "%[^\n]", start);
    memcpy(copy, start + 16, 32);
    sscanf(copy + 4, "%p", &found);
    MAYALIAS(found, &target);
}
