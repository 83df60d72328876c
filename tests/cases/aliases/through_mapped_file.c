/* An address is written to a file and seen in its mapping, and the other way round. */
#include "checks.h"
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    int a, b, file = fileno(tmpfile());
    void *written = &a, *read;
    write(file, &written, sizeof written);
    void **mapped = mmap(NULL, sizeof written, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    MAYALIAS(*mapped, &a);
    *mapped = &b;
    pread(file, &read, sizeof read, 0);
    MAYALIAS(read, &b);
}
