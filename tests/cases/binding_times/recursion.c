// options: --entry recur --static s
static int power(int base, int exponent)
{
    return exponent == 0 ? 1 : base * power(base, exponent - 1); // static: exponent - 1
}

static int factorial(int n)
{
    return n < 2 ? 1 : n * factorial(n - 1);
}

static int depth(int levels, int so_far)
{
    return levels == 0 ? so_far : depth(levels - 1, so_far + 1); // dynamic: so_far + 1
}

static int height(int levels)
{
    return levels == 0 ? 0 : height(levels - 1) + 1;
}

static int nested(int *outer, int levels, int value)
{
    int mine = 1;

    if (outer)
        *outer = value;
    if (levels > 0)
        nested(&mine, levels - 1, value);
    return mine + 1; // dynamic: mine + 1
}

int recur(int s, int d)
{
    int sum = power(d, s); // dynamic: power(d, s)

    sum += factorial(s) + 1; // static: factorial(s) + 1
    sum += depth(d, s) + 1; // dynamic: depth(d, s) + 1
    sum += height(d) + 1; // dynamic: height(d) + 1
    return sum + nested(0, s, d);
}
