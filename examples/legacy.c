/* Old-fashioned code for `pefacts rewrite` to work on. It has a few faults on purpose. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define FIRST_ROW 0

struct table {
    int rows, columns;
    int *cells;
};

static int serial;

static int next_serial(void) { return ++serial; }

static struct table *make_table(int rows, int columns)
{
    struct table *table = malloc(sizeof *table);
    if (!table)
        goto done;
    memset(table, 0, sizeof(table));
    table->rows = (rows + FIRST_ROW) * 1;
    table->columns = columns + next_serial() * 0;
    table->cells = malloc(sizeof(int) * rows * columns);
    if (table->cells)
        bzero(table->cells, sizeof(int) * rows * columns);
done:
    return table;
}

static int find_row(struct table *table, int wanted)
{
    int row, column;
    for (row = 0; row < table->rows; row++)
        for (column = 0; column < table->columns; column++)
            if (table->cells[row * table->columns + column] == wanted)
                goto found;
    row = -1;
found:
    return row;
}

int main(void)
{
    int primes[4] = {2, 3, 5, 7};
    char line[32];
    struct table *table = make_table(3, 4);

    if (!table || !table->cells)
        return 1;
    bcopy(primes, table->cells + 4, sizeof primes);
    bcopy(primes, primes + 1, 3 * sizeof(int));
    sprintf(line, "5 is in row %d", find_row(table, 5));
    puts(line);
    if (table->cells)
        free(table->cells);
    free(table);
    return 0;
}
