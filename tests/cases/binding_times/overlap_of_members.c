// options: --entry f --static kernel->weights --static kernel->offsets --static i
struct kernel { const int *weights, *offsets; };
static int weights[4], offsets[4];

static int f(const struct kernel *kernel, int i, int d)
{
    weights[1] = d;
    int sum = kernel->weights[i] + 1; // dynamic: kernel->weights[i] + 1
    return sum + (kernel->offsets[i] + 1); // static: kernel->offsets[i] + 1
}

int main(int count, char **words) { return f(&(struct kernel){ weights, offsets }, 1, count); }
