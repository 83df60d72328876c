// options: --entry walk --static s
long walk(int s, int d)
{
    char *at = 0;

    while (d-- > 0)
        at = d & 1 ? (char *)0 + 4 : at + 2;
    return (long)at + (s + 1); // dynamic: (long)at // static: s + 1
}
