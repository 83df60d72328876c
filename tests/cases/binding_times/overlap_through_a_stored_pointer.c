// options: --entry f --static job->input --static job->output --static job->size --static job->scale
struct job { const short *input; short *output, size; float scale; };
struct sink { short *next; };

static void put(struct sink *sink, int d) { *sink->next++ = d; }

int f(const struct job *job, int d)
{
    struct sink sink = { job->output };

    put(&sink, d);
    d += job->size + 1; // dynamic: job->size + 1
    d += job->scale + 1; // static: job->scale + 1
    return d + (job->input[0] + 1); // dynamic: job->input[0] + 1
}
