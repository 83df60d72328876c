/* Arrays of variable length: as locals, parameters, pointees and typedefs. */
#include <assert.h>
#include <stdlib.h>

static int corner(int rows, int columns, int grid[rows][columns]) { return grid[rows - 1][columns - 1]; }
static int calls;
static int three(void) { return calls++, 3; }

int main(void) {
    int n = 2;
    typedef int Row[three()];
    Row grid[n];
    n = 100;
    int (*heap)[n][three()] = malloc(2 * sizeof *heap);
    grid[1][2] = heap[1][99][2] = 7;
    assert(calls == 2 && sizeof grid == 6 * sizeof(int) && corner(2, 3, grid) == 7);
    assert(&heap[1] - heap == 1 && (char *)(heap + 1) - (char *)heap == 300 * sizeof(int));
    assert(_Alignof(int[three()]) == _Alignof(int));
    int later[n];
    assert(calls == 2 && sizeof later == 100 * sizeof(int));
    for (int i = 0; i < 100000; i++) {
        volatile char scratch[n * 10];
        scratch[0] = 1;
    }
    free(heap);
    return 0;
}
