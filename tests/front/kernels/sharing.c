// Data-sharing clauses on every kind of variable, loop and construct give OpenMP's answer.
// call: sharing
// args: n:i32=1003 x:i32[1003]=0..99 y:i32[8,1003] out:i64[24]
// args: n:i32=6 x:i32[6]=0..99 y:i32[8,6] out:i64[24]
#include <stdbool.h>

int row, column;
long grand_total = 4;
static int buckets[3][4];

static void add_to(long *sum, const int *value)
{
    *sum += *value;
}

static void orphan(int n, const int *x, int *y)
{
#pragma omp for reduction(+ : grand_total)
    for (int i = 0; i < n; i++)
        grand_total += y[i] = x[i] + 1;
}

void sharing(int n, int x[n], int y[8][n], long out[24])
{
    int i, j, weights[3] = {1, 2, 3}, last[2] = {0}, position = 5, counts[10] = {0};
    struct { int low, high; } range = {3, 9};
    long sum = 1;
    bool any = false, all = true;

#pragma omp parallel for firstprivate(weights, range) lastprivate(last) private(column)
    for (row = 0; row < n; row++) {
        weights[0] = range.low = x[row];
        for (column = 0, y[0][row] = range.high; column < 3; column++)
            y[0][row] += weights[column] + range.low;
        last[0] = row, last[1] = x[row];
    }
    out[0] = last[0] * 1000 + last[1];

#pragma omp parallel for collapse(2) lastprivate(i, j) reduction(+ : sum, counts) reduction(|| : any) reduction(& : all)
    for (i = n - 1; i >= 0; i -= 2)
        for (j = 1; j <= 3; j++) {
            add_to(&sum, &j);
            counts[x[i] % 10] += j;
            any = any || x[i] == 7;
            all &= x[i] != 8;
        }
    out[1] = i * 10 + j, out[2] = sum, out[3] = counts[3] * 1000 + counts[9], out[4] = any + 2 * all;

    const int *walker = x;
#pragma omp parallel for simd linear(position : 3) linear(walker)
    for (i = 0; i < n; i++) {
        y[1][i] = position + *walker++;
        position += 3;
    }
    out[5] = position, out[6] = i, out[7] = walker - x;

#pragma omp parallel for reduction(+ : buckets[1:2][:]) reduction(max : grand_total)
    for (const int *p = x + n - 1; p >= x; p--) {
        buckets[1 + *p % 2][*p % 4]++;
        grand_total = *p > grand_total ? *p : grand_total;
    }
    out[8] = buckets[1][2] * 1000 + buckets[2][3];

#pragma omp parallel
    orphan(n, x, y[2]);
    orphan(n, x, y[3]);
    out[9] = grand_total;

#pragma omp simd
    for (i = 0; i < n - 7; i += 4)
        y[4][i] = x[i];
    out[10] = i;

    long total = 0;
#pragma omp target data map(to : x[0:n])
#pragma omp target map(tofrom : total)
#pragma omp teams num_teams(4) reduction(+ : total)
#pragma omp distribute parallel for reduction(+ : total)
    for (int k = 0; k < n; k++)
        total += x[k];
#pragma omp target teams distribute map(tofrom : total) reduction(+ : total)
    for (int k = 0; k < n; k++) {
        int inner = 0;
#pragma omp parallel for reduction(+ : inner)
        for (j = 0; j < 4; j++)
            inner += j * x[k];
        total += inner;
    }
    out[11] = total;

#pragma omp parallel reduction(+ : total, counts[2:3]) firstprivate(position)
    {
#pragma omp loop
        for (int k = 0; k < n; k++)
            y[5][k] = position;
#pragma omp for nowait
        for (int k = 0; k < n; k++)
            total += k, counts[2 + k % 3]++;
#pragma omp master
        out[12] = 1;
#pragma omp single private(position)
        out[13] = position = 8;
    }
    out[14] = total + counts[4];

    const int gap = n > 100 ? 1 : n;
#pragma omp parallel for simd if (gap >= n)
    for (int k = gap; k < n; k++)
        y[6][k] += y[6][k - gap];

    int best = 0;
#pragma omp parallel for simd collapse(2) reduction(max : best)
    for (int k = 0; k < n; k++)
        for (int r = 0; r < weights[2]; r++)
            best = x[k] * r + k % 5 > best ? x[k] * r + k % 5 : best;
    out[15] = best;
}
