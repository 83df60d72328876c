#include "subject.c"

double interpret_spec(int argument)
{
    return interpret(&script, argument);
}
