// options: --entry find --static sorted --static count
int find(const int *sorted, int count, int wanted) // keys: high (counter), low (counter)
{
    int low = 0, high = count;

    while (low < high) { // static: low < high
        int middle = (low + high) / 2;

        if (sorted[middle] == wanted) // static: sorted[middle]
            return middle;
        if (sorted[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}
