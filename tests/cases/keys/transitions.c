// options: --entry accepts --static states
struct edge { char low, high; int target; };
struct state { int edge_count, is_final; const struct edge *edges; };

int accepts(const struct state *states, const char *text) // keys: e (selector), state (selector)
{
    int state = 0;

    for (; *text; text++) {
        int e;

        for (e = 0; e < states[state].edge_count; e++) // static: states[state].edge_count
            if (*text >= states[state].edges[e].low && *text <= states[state].edges[e].high)
                break;
        if (e == states[state].edge_count)
            return 0;
        state = states[state].edges[e].target; // static: states[state].edges[e].target
    }
    return states[state].is_final;
}
