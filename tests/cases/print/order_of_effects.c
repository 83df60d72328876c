/* Nesting must not move a load or a call past another effect. */
#include <stdio.h>

static int counter, cells[8];
static volatile int port;
static int next(void) { return ++counter; }
static int pair(int first, int second) { return first * 100 + second; }

static int swap_many_times(int a, int b, int c, int times) {
    while (times-- > 0) {
        int saved = a;
        a = b, b = c, c = saved;
    }
    return a * 100 + b * 10 + c;
}

static int lost_copy(int limit) {
    int now = 0, before;
    do {
        before = now;
        now += 3;
    } while (now < limit);
    return before;
}

struct stack { int depth; int *top; };
static void push(struct stack *stack, int value) {
    *stack->top++ = value;
    cells[4 + stack->depth++] = value;
}

int main(void) {
    int before = counter;
    int called = next();
    printf("%d\n", pair(called, before));
    printf("%d\n", (counter, next(), counter) + ({ int old = cells[0]; cells[0] = 5; old; }));
    printf("%d %d\n", counter > 9 && next(), counter > 0 ? 1 : next());
    port = 1, port += 2, (void)port;
    printf("%d %d %d %d\n", counter, port, swap_many_times(1, 2, 3, 5), lost_copy(10));

    struct stack stack = { 0, cells };
    push(&stack, 7), push(&stack, 8);
    int i = 0, j = 3;
    while (i < j && cells[i++] != cells[j--]) cells[7] += i;
    switch (i++) {
    case 1: i += j; break;
    case 2: i -= j; break;
    }
    for (int k = 0; k < 8; k++) printf("%d ", cells[k]);
    printf("%d %d\n", i, j);
    return 0;
}
