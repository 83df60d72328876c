// options: --entry f --static cells --static from
int cells[2];

int f(const int *from, int *out, int d)
{
    *(d ? cells : out) = d;
    return from[d = 1] + 1; // dynamic: from[d = 1] + 1
}
