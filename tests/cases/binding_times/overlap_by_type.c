// options: --entry f --static config --static other --static in --static out
struct config { int width, height, depth; union { float ratio; short code; }; long limits[2]; };
struct holder { char tag; struct config inner; };

struct config defaults;
struct holder nested[2];
static long quota = 3;
static double scale = 2;

int f(const struct config *config, struct config *other, const long *in, long *out, int d)
{
    int sum = config->height + 1; // static: config->height + 1

    defaults.width = d;
    sum += config->width + 1; // dynamic: config->width + 1
    nested[1].inner.ratio = d;
    sum += config->code + 1; // dynamic: config->code + 1
    defaults.depth = 1;
    other->depth = d;
    sum += defaults.depth + 1; // dynamic: defaults.depth + 1
    *out = d;
    sum += *in + 1; // dynamic: *in + 1
    sum += config->limits[1] + 1; // dynamic: config->limits[1] + 1
    sum += quota + 1; // dynamic: quota + 1
    return sum + (scale + 1); // static: scale + 1
}
