// options: --entry run --static 'code="\0\1\2\3"'
// The table of labels is not declared constant, and one jump through it is dynamic.
int run(const char *code, int x)
{
    static const void *labels[] = { &&add, &&decrement, &&repeat, &&end };
    const char *pc = code;
    int sum = 0;

    goto *labels[*pc++];
add:
    sum += x;
    goto *labels[*pc++];
decrement:
    x--;
    goto *labels[*pc++];
repeat:
    if (x > 0)
        pc = code;
    goto *labels[x == 3 ? x : *pc++];
end:
    return sum;
}

#ifdef DRIVER
SPECIALIZED(int, run, (int x), ("\0\1\2\3", x))
int main(void)
{
    for (int x = 0; x < 7; x++)
        printf("%d\n", run_spec(x));
}
#endif
