/* Memory at a fixed address is reached through a number, and through an initializer. */
#include "checks.h"

static short *screen = (short *)0xb8000;
static struct { int width; short *rows[2]; } display = { 80, { 0, (short *)0xb8000 } };
static short *at(uintptr_t address) { return (short *)address; }

int main(void) {
    MAYALIAS(screen, (short *)0xb8000);
    MAYALIAS(display.rows[1], (short *)0xb8000);
    MAYALIAS(at(0xb8000), (short *)0xb8000);
    NOALIAS(screen, &display);
}
