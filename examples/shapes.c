/* A list of shapes with methods, to try the pointer analyses on. */
#include <stdio.h>
#include <stdlib.h>

struct shape {
    double (*area)(const struct shape *);
    const double *size;
    struct shape *next;
};

static struct shape *shapes;
static int allocations;

static void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    allocations++;
    return block;
}

static double square_area(const struct shape *square) { return *square->size * *square->size; }
static double circle_area(const struct shape *circle) { return 3.14159 * *circle->size * *circle->size; }

static void add(struct shape *shape) {
    shape->next = shapes;
    shapes = shape;
}

static double total_area(void) {
    double total = 0;
    for (const struct shape *shape = shapes; shape; shape = shape->next) total += shape->area(shape);
    return total;
}

int main(void) {
    double side = 2, radius = 1;
    struct shape *square = allocate(sizeof *square);
    struct shape *circle = allocate(sizeof *circle);
    *square = (struct shape){ square_area, &side };
    *circle = (struct shape){ circle_area, &radius };
    add(square);
    add(circle);
    printf("%g of %g\n", square->area(square), total_area());
}
