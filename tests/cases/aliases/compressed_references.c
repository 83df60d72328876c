/* References are 32-bit counts of words from the start of a heap. */
#include "checks.h"

static _Alignas(8) char heap[256];
struct cell { uint32_t next; void *payload; };
static uint32_t compress(void *address) { return ((uintptr_t)address - (uintptr_t)heap) / 8; }
static struct cell *expand(uint32_t reference) { return (struct cell *)(heap + reference * 8); }
static uintptr_t high;
static struct cell *join(uint32_t low) { return (struct cell *)(high | low); }

int main(void) {
    int a;
    struct cell *cell = (struct cell *)(heap + 64);
    cell->payload = &a;
    MAYALIAS(expand(compress(cell))->payload, &a);
    high = (uintptr_t)heap >> 16 >> 16 << 16 << 16;
    MAYALIAS(join((uintptr_t)cell)->payload, &a);
}
