// A serial pivot loop around two shrinking parallel loops, then a serial back substitution.
// call: kernel_solve
// args: n:i32=48 A:f64[48,48] b:f64[48] x:f64[48]
// args: n:i32=5 A:f64[48,48] b:f64[48] x:f64[48]
#include <stdio.h>
#define N 48

static void kernel_solve(int n, double A[N][N], double b[N], double x[N])
{
  int i, j, k;
  double w;
  for (i = 0; i < n; i++)
    A[i][i] += N;
  for (k = 0; k < n; k++) {
#pragma omp parallel for
    for (i = k + 1; i < n; i++)
      A[i][k] /= A[k][k];
#pragma omp parallel for private(j) schedule(static)
    for (i = k + 1; i < n; i++) {
      for (j = k + 1; j < n; j++)
        A[i][j] -= A[i][k] * A[k][j];
      b[i] -= A[i][k] * b[k];
    }
  }
  for (i = n - 1; i >= 0; i--) {
    w = b[i];
    for (j = i + 1; j < n; j++)
      w -= A[i][j] * x[j];
    x[i] = w / A[i][i];
  }
}

int main(void)
{
  static double A[N][N], b[N] = {1}, x[N];
  kernel_solve(N, A, b, x);
  printf("%g\n", x[0]);
}
