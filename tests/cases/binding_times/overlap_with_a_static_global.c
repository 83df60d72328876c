// options: --entry f --static text --static table --static count --static config
struct config { short width; };

long count;
int table[4];

int f(const char *text, const struct config *config, int d)
{
    count = d;
    d += table[1] + 1; // static: table[1] + 1
    d += config->width + 1; // static: config->width + 1
    return d + (text[0] + 1); // dynamic: text[0] + 1
}
