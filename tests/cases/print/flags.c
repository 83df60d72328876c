/* Conditions with statements in them, which reach the printer as a flag that is set and then tested. */
int printf(const char *, ...);

static int seen;

static int run_of(const char *text, const char *end, int limit) {
    int length = 0, last = 0;
    while (text + length < end ? ({ last = text[length]; seen++; last >= 'a' && last <= 'z'; }) : limit-- > 0)
        length++;
    return length * 1000 + last;
}

static int choose(double x, int n) {
    int steps = 0;
    if (n > 1 ? ({ steps = n * 3; seen += steps; x; }) : -0.0) return steps + 1;
    return steps;
}

int main(void) {
    const char *text = "abc d";
    int whole = run_of(text, text + 5, 0), cut = run_of(text, text + 2, 3);
    int sum = choose(0.5, 2) * 100 + choose(-0.0, 3) * 10 + choose(1, 0);
    printf("%d %d %d %d\n", whole, cut, sum, seen);
    return 0;
}
