// options: --entry run --static code
struct machine { const unsigned char *ip; long accumulator, counter; int is_running; };

static void add(struct machine *m) { m->accumulator += *m->ip++; } // static: *m->ip++
static void count(struct machine *m) { m->counter++; } // dynamic: m->counter++
static void stop(struct machine *m) { m->is_running = 0; }

static void repeat(struct machine *m)
{
    int distance = *m->ip++;

    if (m->accumulator < 1000)
        m->ip -= distance;
}

static void (*const handlers[])(struct machine *) = { add, count, repeat, stop };

long run(const unsigned char *code, long start)
{
    struct machine m = { code, start, 0, 1 };

    while (m.is_running)
        handlers[*m.ip++](&m); // static: handlers[*m.ip++]
    return m.accumulator + m.counter;
}
