/* Functions whose names start with `plain` need no flag. */
#include <stdio.h>

#define EACH(i, n) for (i = 0; i < (n); i++)
#define LEAVE_IF(c) if (c) break
#define SKIP_IF(c) if (c) continue

struct pair { int first, second; };
static struct pair make(int x) { return (struct pair){x, x + 1}; }
static void say(int x) { printf("%d ", x); }

static void plain_skip(int x)
{
    if (x > 1) goto end; // too many
    say(x);
end:
    say(0);
}

static void plain_cleanup(int x)
{
    if (x == 0) goto none;
    say(1);
    if (x == 1) goto one;
    say(2);
    if (x == 2) { say(3); goto two; }
    say(4);
two: say(5);
one: say(6);
none: say(7);
}

static void plain_repeat(int x)
{
again:
    say(x);
    if (x-- > 0)
        goto again;
}

static void plain_loop_exits(int x)
{
    int i;
    EACH(i, 4) {
        if (i == x) goto next;
        if (i > x + 1) goto done;
        say(i);
    next:;
    }
done:
    say(i);
}

static void plain_declarations(int x)
{
    int result = 0;
    if (x == 1) goto end;
    const int twice = 2 * x;
    struct pair pair = make(x), other = {x, 4};
    static const char name[] = "abc";
    result = twice + pair.second + other.second;
end:
    say(x == 1 ? name[0] : result + twice + pair.first + other.first);
}

static void into_everything(int x)
{
    int i = 0;
    if (x == 2) goto deep;
    for (i = 1; i < 3; i++) {
        int scaled = i * 10;
        switch (x) {
        case 0: say(scaled); break;
        default:
            if (i) say(-1);
            else {
                say(-2);
            deep:
                say(i);
            }
        }
    }
}

static void hidden_jumps(int x)
{
    for (int i = 0; i < 4; i++) {
        int tries = 0;
    retry:
        say(tries);
        SKIP_IF(i == x);
        LEAVE_IF(i > x + 1);
        if (++tries < 2) goto retry;
        say(i);
    }
}

static void keeps_value(int x)
{
    int rounds = 0, *earlier = 0;
top:
    if (earlier) say(*earlier);
    int kept = x + rounds;
    earlier = &kept;
    if (++rounds < 3) goto top;
}

static void configured(int x)
{
#ifndef UNSET
    if (x) goto end;
    say(1);
#else
    say(2);
#endif
    say(3);
#ifdef UNSET
    say(4);
#endif
end:
    say(5);
}

static void initializers(int x)
{
    if (x == 1) goto end;
    const int low = x, high = x + 1;
again:;
    char text[8] = "abc", zeros[9] = {0};
    int list[] = {low, high, x};
    say(text[1]++ + list[2]++ + zeros[8]++);
    if (x-- > 2) goto again;
end:
    say(sizeof text + sizeof list + sizeof zeros + sizeof high);
}

static void into_declaring_loop(int x)
{
    if (x == 1) goto inside;
    for (int i = make(x).second; i < 4; i++) {
        say(i);
        if (0) {
        inside:
            i = 1;
        }
    }
}

static void split_statements(int x)
{
again:
    if (x == 0) {
        say(1);
    }
#ifndef UNSET
    else if (x > 2) {
        x--;
        goto again;
    }
#endif
#ifdef UNSET
    if (x > 2) {
#else
    if (x > 1) {
#endif
        goto end;
    }
    say(2);
end:
    say(3);
}

static void variable_length(int x)
{
again:;
    int list[x + 1];
    list[x] = x;
    if (x-- > 1) goto again;
    say(list[x + 1] + sizeof list);
}

static void overlapping_loops(int x)
{
    for (int i = 0; i < 3; i++) {
    outer:
        say(x);
    inner:
        LEAVE_IF(x == 7);
        if (++x % 3 == 0) goto outer;
        if (x % 2) goto inner;
    }
}

int main(void)
{
    void (*all[])(int) = {plain_skip, plain_cleanup, plain_repeat, plain_loop_exits, plain_declarations,
                          into_everything, hidden_jumps, keeps_value, configured, initializers, into_declaring_loop,
                          split_statements, variable_length, overlapping_loops};
    for (unsigned function = 0; function < sizeof all / sizeof *all; function++, puts(""))
        for (int x = 0; x < 4; x++)
            all[function](x);
    return 0;
}
