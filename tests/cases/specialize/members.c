// options: --entry area --static shape.sides=3 --static 'view->scale=2' --static limits.most=50 --static weights
// Single members are static, of a struct passed by value, of one behind a pointer, and of a global.
struct shape { int sides; int length; };
struct view { int scale; int calls; };
struct { int least, most; } limits = { 1, 50 };
int weights[3] = { 1, 2, 3 };

int area(struct shape shape, struct view *view, int *alias)
{
    int sum = 0;
    for (int i = 0; i < shape.sides; i++)
        sum += shape.length * view->scale * weights[i];
    view->calls++;
    *alias += 10;
    return (sum > limits.most ? limits.most : sum) + limits.least + view->calls;
}

#ifdef DRIVER
SPECIALIZED(int, area, (struct shape shape, struct view *view, int *alias), (shape, view, alias))
int main(void)
{
    struct view view = { 2, 0 };
    for (limits.least = 0; limits.least < 7; limits.least++)
        printf("%d\n", area_spec((struct shape){ 3, limits.least }, &view, &view.calls));
}
#endif
