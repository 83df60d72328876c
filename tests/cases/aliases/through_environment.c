/* An address is handed over in an environment variable. */
#include "checks.h"

int main(void) {
    int target;
    void *found;
    char text[32];
    sprintf(text, "%p", (void *)&target);
    setenv("HANDLE", text, 1);
    sscanf(getenv("HANDLE"), "%p", &found);
    MAYALIAS(found, &target);
}
