/* GCC's dialect of C has raw strings. */
#include <assert.h>
#include <string.h>

int main(void) {
    const char *text = R"end(a\n"b)"
# c)end" "d";
    assert(strcmp(text, "a\\n\"b)\"\n# cd") == 0 && sizeof LR"(\)" == 2 * sizeof L'x');
    return 0;
}
