/* Follows a run-time specializer. Defines SPECIALIZED as a jump to what GENERATE returns. WHY explains a null. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

extern double generation_seconds;
__attribute__((visibility("hidden"))) void *generated_code;

__attribute__((constructor)) static void generate_code(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    generated_code = (void *)GENERATE;
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (!generated_code) {
        fprintf(stderr, "the specializer returned null: %s\n", WHY(NULL));
        exit(EXIT_FAILURE);
    }
    generation_seconds = (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9;
}

#if defined __x86_64__
__asm__(".text\n.globl " SPECIALIZED "\n" SPECIALIZED ": jmp *generated_code(%rip)");
#else
#error "run-time specializers are timed on x86-64 only"
#endif
