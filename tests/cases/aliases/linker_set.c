/* The linker gathers objects in a section, and names its ends. */
#include "checks.h"

struct command { int *state; };
static int state;
static struct command command __attribute__((section("commands"), used)) = { &state };
extern struct command __start_commands[], __stop_commands[];
static struct command *const first = __start_commands;

int main(void) {
    MAYALIAS(__start_commands, &command);
    MAYALIAS(__stop_commands - 1, &command);
    MAYALIAS(first, &command);
    MAYALIAS(__start_commands->state, &state);
}
