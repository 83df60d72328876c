/* A case is built once with GENERIC, where its specialized entry just calls the original, and once with the residual. */
#define DRIVER
#include <stdio.h>

#ifdef GENERIC
#define SPECIALIZED(result, entry, parameters, arguments) result entry##_spec parameters { return entry arguments; }
#else
#define SPECIALIZED(result, entry, parameters, arguments) result entry##_spec parameters;
#endif
