// options: --entry steer --static s --dynamic limit --dynamic steer:hidden --key steer:mode
static const int limit = 5, *const where = &limit;

int steer(int s, int d)
{
    int hidden = s, mode = d ? 1 : 2, other = d ? 3 : 4;
    int sum = hidden + 1; // dynamic: hidden + 1

    sum += *where + 1; // dynamic: *where + 1
    sum += mode + 1; // static: mode + 1
    return sum + (other + 1); // dynamic: other + 1
}
