// options: --entry run --static steps
int run(const short *steps, int d)
{
    char *base = &&stop;

    goto *(base + *steps++); // static: base + *steps++
raise:
    d += 2; // dynamic: d += 2
    goto *(base + *steps++); // static: base + *steps++
stop:
    return d + (int)((char *)&&raise - base); // dynamic: d // static: base
}
