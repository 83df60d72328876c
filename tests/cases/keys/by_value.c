// options: --entry run --static code
struct state { const char *pc; long total; };

static struct state step(struct state s)
{
    switch (*s.pc++) { // static: *s.pc++
    case '+': s.total += 3; break; // dynamic: s.total += 3
    case '*': s.total *= 2; break;
    case '?': if (s.total & 1) s.pc++; // dynamic: s.total & 1
    }
    return s;
}

long run(const char *code, long input)
{
    struct state s = { code, input };

    while (*s.pc) // static: *s.pc
        s = step(s);
    return s.total; // dynamic: s.total
}
