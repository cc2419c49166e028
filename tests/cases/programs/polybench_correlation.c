// Column statistics, then a triangle that is mirrored as it is written.
// call: kernel_correlation
// args: m:i32=30 n:i32=90 data:f64[90,30] corr:f64[30,30] mean:f64[30] spread:f64[30]
// args: m:i32=1 n:i32=2 data:f64[90,30] corr:f64[30,30] mean:f64[30] spread:f64[30]
#include <math.h>
#include <stdio.h>
enum { ROWS = 90, COLS = 30 };
typedef double table[ROWS][COLS];

static void kernel_correlation(int m, int n, table data, double corr[COLS][COLS], double mean[COLS], double spread[COLS])
{
  register int i, j, k;
  double count = (double)n, eps = 0.1;
#pragma omp parallel private(i, j, k)
  {
#pragma omp for
    for (j = 0; j < m; j++) {
      mean[j] = spread[j] = 0.0;
      for (i = 0; i < n; i++)
        mean[j] += data[i][j];
      mean[j] /= count;
      for (i = 0; i < n; i++)
        spread[j] += pow(data[i][j] - mean[j], 2);
      spread[j] = sqrt(spread[j] / count);
      spread[j] = spread[j] <= eps ? 1.0 : spread[j];
    }
#pragma omp for
    for (i = 0; i < n; i++)
      for (j = 0; j < m; j++)
        data[i][j] = (data[i][j] - mean[j]) / (sqrt(count) * spread[j]);
#pragma omp for schedule(dynamic)
    for (i = 0; i < m - 1; i++) {
      corr[i][i] = 1.0;
      for (j = i + 1; j < m; j++) {
        corr[i][j] = 0.0;
        for (k = 0; k < n; k++)
          corr[i][j] += data[k][i] * data[k][j];
        corr[j][i] = corr[i][j];
      }
    }
  }
  corr[m - 1][m - 1] = 1.0;
}

int main(void)
{
  static table data;
  static double corr[COLS][COLS], mean[COLS], spread[COLS];
  kernel_correlation(COLS, ROWS, data, corr, mean, spread);
  return printf("%g\n", corr[0][1]) < 0;
}
