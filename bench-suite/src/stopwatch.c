/* Linked with --wrap=main. Appends to the driver's output the CPU seconds of main alone, and the elapsed seconds that
   generating code took before it. */
#include <stdio.h>
#include <time.h>

double generation_seconds;

int __real_main(int argc, char **argv);

int __wrap_main(int argc, char **argv) {
    clock_t start = clock();
    int status = __real_main(argc, argv);
    printf("\n%.9f %.9f", (double)(clock() - start + 1) / CLOCKS_PER_SEC, generation_seconds);
    return status;
}
