/* Weak declarations, weak references and aliases. */
#include <assert.h>
#include <stdlib.h>

extern int absent(void) __attribute__((weak));
static int maybe_absent(void) __attribute__((weakref("never_defined")));
static long maybe_labs(long) __attribute__((weakref, alias("labs")));

static int real(void) { return 4; }
int nickname(void) __attribute__((alias("real")));
int labelled(void) __asm__("in_" "object_file");
int labelled(void) { return 5; }
int by_label(void) __attribute__((alias("in_object_file")));
int total = 3;
extern int sum __attribute__((alias("total")));

int main(void) {
    assert(!absent && !maybe_absent && maybe_labs(-2) == 2);
    sum += nickname();
    assert(total == 7 && by_label() == 5);
    return 0;
}
