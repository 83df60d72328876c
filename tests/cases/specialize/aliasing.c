// options: --entry f --static s=3
// A local whose address escapes, or that is reached through a merged pointer, must be read again.
int *kept;
void poke(int v);

int f(int s, int d, int *p)
{
    int a = s, b = s + 1, c = s + 2, cells[4] = { s, s, s, s };
    int *either = d & 1 ? &a : &b;

    *either += d;
    kept = &c;
    poke(d);
    cells[d & 3] = 9;
    *p = 5;
    c += *kept;
    kept = p;
    return a + 10 * b + 100 * c + 1000 * cells[1] + *p;
}

#ifdef DRIVER
void poke(int v) { *kept += v; }
SPECIALIZED(int, f, (int d, int *p), (3, d, p))
int main(void)
{
    int x;
    for (int d = 0; d < 6; d++)
        printf("%d\n", f_spec(d, &x));
}
#endif
