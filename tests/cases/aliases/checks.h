/* Every MAYALIAS pair is equal at run time, and no NOALIAS pair is. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void MAYALIAS(const void *, const void *);
void NOALIAS(const void *, const void *);
