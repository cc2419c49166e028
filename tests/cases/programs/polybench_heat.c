// A three-dimensional stencil whose faces keep their values, under `target` directives that a macro writes.
// call: kernel_heat
// args: steps:i32=6 n:i32=20 A:f32[20,20,20] B:f32[20,20,20]
// args: steps:i32=2 n:i32=3 A:f32[20,20,20] B:f32[20,20,20]
#include <stdio.h>
#define N 20
#define SWEEP(to, from)                                                                             \
  _Pragma("omp target teams distribute parallel for collapse(3)")                                   \
  for (int i = 1; i < n - 1; i++)                                                                   \
    for (int j = 1; j < n - 1; j++)                                                                 \
      for (int k = 1; k < n - 1; k++)                                                               \
        to[i][j][k] = 0.4f * from[i][j][k] + 0.1f * (from[i - 1][j][k] + from[i + 1][j][k] +        \
                      from[i][j - 1][k] + from[i][j + 1][k] + from[i][j][k - 1] + from[i][j][k + 1])

void kernel_heat(int steps, int n, float A[N][N][N], float B[N][N][N])
{
#pragma omp target data map(tofrom : A[0:N], B[0:N])
  for (int t = 1; t <= steps; t++) {
    SWEEP(B, A);
    SWEEP(A, B);
  }
}

int main(void)
{
  static float A[N][N][N], B[N][N][N];
  A[9][9][9] = 1;
  kernel_heat(10, N, A, B);
  printf("%f\n", A[9][9][9]);
}
