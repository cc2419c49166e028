// Compressed rows with data-dependent bounds, other vendors' pragmas, and a test of convergence.
// call: rank -> i32
// args: n:u64=5003 row_start:u32[5004]=0..30000,sorted column:u32[30000]=0..5002 weight:f64[30000]=0..0.1 score:f64[5003] spare:f64[5003]
// args: n:u64=6 row_start:u32[7]=0..9,sorted column:u32[9]=0..5 weight:f64[9]=0..0.1 score:f64[6] spare:f64[6]
// bind: n,row_start,column,weight
#include <math.h>
#include <stdio.h>

struct csr {
    size_t rows;
    unsigned *start, *column;
    double *value;
};

static double multiply(struct csr *A, double *x, double *y)
{
    double change = 0;
#pragma acc parallel loop present(A, x, y)
#pragma omp parallel for schedule(guided) reduction(+ : change)
    for (size_t i = 0; i < A->rows; ++i) {
        double sum = 0;
#pragma ivdep
#pragma vector always
        for (unsigned k = A->start[i]; k != A->start[i + 1]; ++k)
            sum += A->value[k] * x[A->column[k]];
        y[i] = 0.15 + 0.85 * sum;
        change += fabs(y[i] - x[i]);
    }
    return change;
}

int rank(size_t n, unsigned *row_start, unsigned *column, double *weight, double *score, double *spare)
{
    struct csr A = {.rows = n, .start = row_start, .column = column, .value = weight};
    int round;
    for (round = 0; round < 20; round++) {
        multiply(&A, score, spare);
        if (multiply(&A, spare, score) < 1e-3 * n)
            break;
    }
    return round;
}

int main(void)
{
    unsigned start[] = {0, 1}, column[] = {0};
    double weight[] = {0.5}, score[] = {1}, spare[1];
    printf("%d rounds\n", rank(1, start, column, weight, score, spare));
}
