// Linear algebra: a small matrix product, written with the dot product innermost.
// call: gemm
// args: n:i32=192 a:f64[192,192] b:f64[192,192] c:f64[192,192]
// bind: n,b
void gemm(int n, double a[n][n], double b[n][n], double c[n][n])
{
    int i, j, k;
    #pragma omp parallel for private(j, k)
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++) {
            c[i][j] = 0;
            for (k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[k][j];
        }
}
