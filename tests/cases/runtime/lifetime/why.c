/* Prints a version's result, and why it is not fully specialized. */
#include "../driver.h"

#define PASTE(entry, suffix) rts_##entry##suffix
#define RTS(entry, suffix) PASTE(entry, suffix)

int main(void)
{
    RTS(ENTRY, _fn) version = RTS(ENTRY, )(VALUE);
    const char *why = RTS(ENTRY, _why)(version);
    printf("%d %s\n", (int)version(7), why ? why : "specialized");
}
