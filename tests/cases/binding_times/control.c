// options: --entry choose --static s --static table
static void set(int *cell) { *cell = 2; }

static int same(int d)
{
    if (d)
        return 7;
    return 7;
}

int choose(int s, const int *table, int d, const int *data)
{
    int chosen = d ? 1 : 2, nested, stored = 1, i, count = 0, sum;

    sum = chosen + 1; // dynamic: chosen + 1
    if (s) {
        if (d)
            sum++;
        nested = 1;
    } else {
        nested = 2;
    }
    sum += nested + 1; // static: nested + 1
    if (d > 3)
        set(&stored);
    sum += stored + 1; // dynamic: stored + 1
    sum += same(d) + 1; // static: same(d) + 1

    for (i = 0; i < s; i++) // static: i++
        if (data[i] == table[i]) // static: table[i]
            break;
    sum += i + 1; // dynamic: i + 1

    for (i = 0; i < s; i++) {
        if (data[i] < 0)
            return -1;
        count += table[i];
    }
    sum += count + 1; // static: count + 1

    for (i = 0; i < s; i++)
        if (data[i] > 0)
            count++; // dynamic: count++

    for (i = 0; i < d; i++) // dynamic: i++
        if (table[i] > 0) // dynamic: table[i]
            sum++;

    for (i = 0; i < 1000; i++) // dynamic: i < 1000
        sum += data[i];
    return sum;
}
