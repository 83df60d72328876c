// options: --entry accepts --static machine
struct automaton { int start; unsigned char next[16][256], is_final[16]; };

int accepts(const struct automaton *machine, const unsigned char *text) // keys: none
{
    int state = machine->start;

    while (*text)
        state = machine->next[state][*text++];
    return machine->is_final[state] ? 1 : -1; // dynamic: machine->is_final[state]
}
