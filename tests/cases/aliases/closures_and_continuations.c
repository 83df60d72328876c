/* Functions return functions, and records that hold them, through a trampoline. */
#include "checks.h"

struct step { struct step (*next)(void *); void *argument; };
static int result, seed;
static struct step finish(void *argument) { return (struct step){ NULL, argument }; }
static struct step middle(void *argument) { return (struct step){ finish, &result }; }
static struct step (*(*pick(void))(void))(void *);
static struct step (*first(void))(void *) { return middle; }
static struct step (*(*pick(void))(void))(void *) { return first; }

int main(void) {
    struct step step = { pick()(), &seed };
    while (step.next) step = step.next(step.argument);
    MAYALIAS(step.argument, &result);
    NOALIAS(step.argument, &step);
}
