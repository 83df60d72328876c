// options: --entry run --static code
struct step { long (*run)(const struct step *, long, long); int operand; };

long add(const struct step *ip, long value, long count) // keys: ip (selector)
{
    return ip[1].run(ip + 1, value + ip->operand, count + 1); // static: ip[1].run // dynamic: count + 1
}

long branch(const struct step *ip, long value, long count) // keys: ip (selector)
{
    ip += value < 1000 ? ip->operand : 1;
    return ip->run(ip, value, count); // static: ip->run
}

long stop(const struct step *ip, long value, long count) { return value + count; }

const struct step example[] = { { add, 3 }, { branch, -1 }, { stop } };

long run(const struct step *code, long value)
{
    return code->run(code, value, 0);
}
