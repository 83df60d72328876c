// options: --entry multiply --static m
struct matrix { int rows; const int *starts, *columns; const double *values; };

void multiply(const struct matrix *m, const double *x, double *y) // keys: k (counter), row (counter)
{
    for (int row = 0; row < m->rows; row++) {
        double sum = 0;

        for (int k = m->starts[row]; k < m->starts[row + 1]; k++)
            sum += m->values[k] * x[m->columns[k]]; // static: m->values[k] // static: m->columns[k]
        y[row] = sum;
    }
}
