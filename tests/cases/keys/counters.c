// options: --entry all --static n --static weights
static double horner(const double *weights, int n, double x) // keys: n (counter)
{
    double sum = 0;

    while (n-- > 0)
        sum = sum * x + weights[n]; // static: weights[n]
    return sum;
}

static double power(double x, unsigned n) // keys: n (counter)
{
    double result = 1;

    for (; n; n >>= 1, x *= x)
        if (n & 1) // static: n & 1
            result *= x;
    return result;
}

static double dot(const double *weights, const double *end, const double *data) // keys: weights (counter)
{
    double sum = 0;

    while (weights < end)
        sum += *weights++ * *data++; // static: *weights++
    return sum;
}

static double total(const double *data, int n) // keys: i (bound)
{
    double sum = 0;

    for (int i = 0; i < n; i++)
        sum += data[i];
    return sum;
}

static void clear(double *data) // keys: none
{
    for (int i = 0; i < 4096; i++)
        data[i] = 0;
}

static void mask(const double *weights, int n, double *data, int length) // keys: none
{
    for (int i = 0; i < length; i++)
        if (weights[i % n] > 0) // dynamic: weights[i % n]
            data[i] = 0;
}

double all(const double *weights, int n, double x, double *data, int length)
{
    clear(data + length);
    mask(weights, n, data, length);
    return horner(weights, n, x) + power(x, n) + dot(weights, weights + n, data) + total(data, n);
}
