// options: --entry scale --static k->width --static k->next->height --static config.size --static pair.left
struct kernel { int width, height; struct kernel *next; };
struct pair { int left, right; };
struct { int size, count; } config;

static int area(const struct kernel *k)
{
    return (k->width + 1) * (k->height + 1); // static: k->width + 1 // dynamic: k->height + 1
}

int scale(const struct kernel *k, struct pair pair)
{
    int sum = area(k);

    sum += k->next->height + 1; // static: k->next->height + 1
    sum += k->next->width + 1; // dynamic: k->next->width + 1
    sum += config.size + 1; // static: config.size + 1
    sum += config.count + 1; // dynamic: config.count + 1
    sum += pair.left + 1; // static: pair.left + 1
    return sum + (pair.right + 1); // dynamic: pair.right + 1
}
