// Macros for types, bounds and fixed-size parameters, of which a call may use only a corner.
// call: kernel_2mm
// args: ni:i32=40 nj:i32=50 nk:i32=70 alpha:f64=1.5 beta:f64=1.2 tmp:f64[40,50] A:f64[40,70] B:f64[70,50] C:f64[50,40] D:f64[40,40]
// args: ni:i32=7 nj:i32=13 nk:i32=1 alpha:f64=1.5 beta:f64=1.2 tmp:f64[40,50] A:f64[40,70] B:f64[70,50] C:f64[50,40] D:f64[40,40]
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NI 40
#define NJ 50
#define NK 70
#define PADDING 0
#define DATA_TYPE double
#define SCALAR(x) x
#define MATRIX(name, rows, cols) name[rows + PADDING][cols + PADDING]
#define BOUND(fixed, given) given
#define LIMIT_I BOUND(NI, ni)
#define LIMIT_J BOUND(NJ, nj)
#define LIMIT_K BOUND(NK, nk)

static void kernel_2mm(int ni, int nj, int nk, DATA_TYPE alpha, DATA_TYPE beta, DATA_TYPE MATRIX(tmp, NI, NJ),
                       DATA_TYPE MATRIX(A, NI, NK), DATA_TYPE MATRIX(B, NK, NJ), DATA_TYPE MATRIX(C, NJ, NI),
                       DATA_TYPE MATRIX(D, NI, NI))
{
  int i, j, k;
#pragma scop
#pragma omp parallel
  {
#pragma omp for private(j, k)
    for (i = 0; i < LIMIT_I; i++)
      for (j = 0; j < LIMIT_J; j++) {
        tmp[i][j] = SCALAR(0.0);
        for (k = 0; k < LIMIT_K; ++k)
          tmp[i][j] += alpha * A[i][k] * B[k][j];
      }
#pragma omp for private(i, k)
    for (j = 0; j < LIMIT_I; j++)
      for (i = 0; i < LIMIT_I; i++) {
        D[i][j] *= beta;
        for (k = 0; k < LIMIT_J; ++k)
          D[i][j] += tmp[i][k] * C[k][j];
      }
  }
#pragma endscop
}

int main(int argc, char **argv)
{
  static DATA_TYPE tmp[NI][NJ], A[NI][NK], B[NK][NJ], C[NJ][NI], D[NI][NI];
  kernel_2mm(NI, NJ, NK, 1.5, 1.2, tmp, A, B, C, D);
  if (argc > 1 && !strcmp(argv[1], "-v"))
    fprintf(stderr, "%0.2lf\n", D[0][0]);
  return 0;
}
