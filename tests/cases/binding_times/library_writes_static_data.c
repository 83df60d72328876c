// options: --entry f --static config --static options --static name
#include <stdio.h>

struct config { int scanned, counted, assembled, kept; };
struct name { char text[8]; };
struct options { int level; } defaults;

int f(struct config *config, const struct options *options, const struct name *name, const char *text, int d)
{
    int sum = 0;

    sscanf(text, "%d", &config->scanned);
    sum += config->scanned + 1; // dynamic: config->scanned + 1
    __atomic_fetch_add(&config->counted, d, __ATOMIC_RELAXED);
    sum += config->counted + 1; // dynamic: config->counted + 1
    __asm__("" : "=m"(config->assembled));
    sum += config->assembled + 1; // dynamic: config->assembled + 1
    sscanf(text, "%d", &defaults.level);
    sum += options->level + 1; // dynamic: options->level + 1
    printf("%s", name->text);
    return sum + (config->kept + name->text[0]); // static: config->kept + name->text[0]
}
