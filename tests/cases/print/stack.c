/* Variable-length arrays, variadic functions and setjmp. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static jmp_buf resume;

__attribute__((noinline)) static int touch(char *bytes, size_t size) {
    memset(bytes + size - 8, 1, 8);
    return bytes[size - 1];
}

/* Without reuse this would take 20 GB of stack. */
static long many_arrays(void) {
    long total = 0;
    for (int round = 0; round < 200000; round++) {
        char bytes[8 + round];
        total += touch(bytes, sizeof bytes);
    }
    return total;
}

static int aligned_array(int length) {
    char bytes[length] __attribute__((aligned(256)));
    return touch(bytes, length) + (uintptr_t)bytes % 256;
}

static double sum(int count, va_list numbers) {
    double total = 0;
    while (count--) total += va_arg(numbers, double);
    return total;
}

static double twice(int count, ...) {
    va_list numbers, again;
    va_start(numbers, count);
    va_copy(again, numbers);
    double total = sum(count, numbers) + sum(count, again);
    va_end(again);
    va_end(numbers);
    return total;
}

static int retry(int limit) {
    volatile int tries = 0;
    if (setjmp(resume) < limit) longjmp(resume, ++tries);
    return tries;
}

int main(void) {
    printf("%ld %d %g %d\n", many_arrays(), aligned_array(20), twice(2, 1.5f, 2.0), retry(3));
    return 0;
}
