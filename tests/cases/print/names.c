/* Names that meant different things in different scopes must not meet. */
#include <stdio.h>

typedef int item;
struct box { item item; };
static int value = 1, t1 = 2;

static int first(void) {
    static int calls;
    struct box { char item[3]; } box = { "ab" };
    typedef long item;
    item total = value + ++calls;
    { int value = 10; total += value; }
    { double value = 0.5; total += value * 4; }
    return total + sizeof box + box.item[1] + value;
}

static int *second(int item) {
    static int calls = 40;
    struct box box = { item };
    calls += box.item + (first() > t1 ? first() : t1);
    return &calls;
}

int main(void) {
    int once = first();
    printf("%d %d\n", once, *second(5));
    return 0;
}
