// options: --entry f --static state --static text
struct state { int width, calls; };

int f(struct state *state, const char *text, int d)
{
    int sum = text[0] + 1; // dynamic: text[0] + 1

    state->calls = 1;
    sum += text[1] + 1; // static: text[1] + 1
    state->calls = d;
    sum += text[2] + 1; // dynamic: text[2] + 1
    return sum + (state->width + 1); // static: state->width + 1
}
