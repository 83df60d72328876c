// options: --entry f --static zero=0 --static 'p=(int *)0'
// What is undefined for the known operands stays in the residual, on a path that never runs.
static const int table[2] = { 1, 2 };

int f(int zero, int *p, int d)
{
    if (d == 100)
        return 1 / zero + (1 << (zero + 40)) + *p + table[zero + 5] + (zero + 2147483647 + 1);
    return d + table[zero];
}

#ifdef DRIVER
SPECIALIZED(int, f, (int d), (0, 0, d))
int main(void) { printf("%d\n", f_spec(1)); }
#endif
