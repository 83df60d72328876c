/* An empty initializer clears an array of variable length. Needs GCC 13 or Clang 17. */
#include <assert.h>

int main(void) {
    for (volatile int n = 3; n < 6; n++) {
        int cells[n] = {};
        assert(cells[n - 1] == 0 && cells[0] == 0);
        cells[0] = 1;
    }
    return 0;
}
