// options: --entry use --static s
struct pair { int left, right; };

static struct pair make(int left, int right) { return (struct pair){ left, right }; }
static struct pair mirror(struct pair p) { return make(p.right, p.left); }
static struct pair choose(int test, int left) { if (test) return make(left, 1); return make(left, 2); }

int use(int s, int d, volatile struct pair *port)
{
    struct pair made = make(s, d), mirrored = mirror(made), chosen = choose(d, s), read = *port;

    return made.left + made.right // static: made.left // dynamic: made.right
        + mirrored.left + mirrored.right // dynamic: mirrored.left // static: mirrored.right
        + make(d, s).right // static: make(d, s).right
        + chosen.right // dynamic: chosen.right
        + read.left; // dynamic: read.left
}
