/* Code that grew by copy and paste, for `pefacts analyze --clones`. */
#include <math.h>
#include <stdio.h>

double quadratic_mean(const double *samples, int count)
{
    double total = 0;
    if (count < 1)
        return NAN;
    for (int i = 0; i < count; i++)
        total += pow(fabs(samples[i]), 2);
    return sqrt(total / count);
}

double cubic_mean(const double *values, int n)
{
    double sum = 0;
    if (n < 1)
        return NAN;
    for (int k = 0; k < n; k++)
        sum += pow(fabs(values[k]), 3);
    return cbrt(sum / n);
}

double median(double *samples, int count)
{
    for (int i = 1; i < count; i++) {
        double moving = samples[i];
        int hole = i;
        for (; hole > 0 && samples[hole - 1] > moving; hole--)
            samples[hole] = samples[hole - 1];
        samples[hole] = moving;
    }
    return count % 2 ? samples[count / 2] : (samples[count / 2 - 1] + samples[count / 2]) / 2;
}

void print_ranking(const char *title, double *scores, int players)
{
    int moves = 0;
    puts(title);
    for (int next = 1; next < players; next++) {
        double score = scores[next];
        int place = next;
        for (; place > 0 && scores[place - 1] > score; place--)
            scores[place] = scores[place - 1];
        moves += next - place;
        scores[place] = score;
    }
    while (players-- > 0)
        printf("%g\n", scores[players]);
    printf("%d moves\n", moves);
}

int main(void)
{
    double samples[] = {3, 1, 4, 1, 5};
    printf("%g %g\n", quadratic_mean(samples, 5), cubic_mean(samples, 5));
    print_ranking("ranking", samples, 5);
    printf("%g\n", median(samples, 5));
    return 0;
}
