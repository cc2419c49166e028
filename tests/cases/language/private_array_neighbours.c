// Iterations of a parallel loop may use the same elements of an array that is private or reduced.
// call: spread
// args: n:i32=500 by:i32=1 x:i32[500] y:i32[501] z:i32[501] w:i32[4,501]
void spread(int n, int by, const int x[n], int y[n + 1], int z[n + 1], int w[4][n + 1])
{
    #pragma omp parallel
    {
        int own[n + 1];
        for (int i = 0; i <= n; i++)
            own[i] = 0;
        #pragma omp for
        for (int i = 0; i <= n - by; i++) {
            const int here = own[i], next = own[i + by];
            own[i] = here + x[i];
            own[i + by] = next + 2 * x[i];
        }
        #pragma omp critical
        for (int i = 0; i <= n; i++)
            y[i] += own[i];
    }

    #pragma omp parallel for collapse(2) reduction(+:z[:n + 1])
    for (int row = 0; row < 20; row++)
        for (int i = row; i <= n - by; i++) {
            const int here = z[i], next = z[i + by];
            z[i] = here + x[i];
            z[i + by] = next + row;
        }

    #pragma omp parallel for
    for (int row = 0; row < 4; row++) {
        int scratch[n + 1];
        #pragma omp parallel for private(scratch)
        for (int i = 0; i <= n - by; i++) {
            for (int k = 0; k < 2; k++)
                scratch[i + k] = x[i] + k;
            w[row][i] = scratch[i] * scratch[i + 1];
        }
    }
}
