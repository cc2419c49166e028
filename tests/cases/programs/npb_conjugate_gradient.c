// Static work arrays, and orphaned directives that reduce into globals.
// call: solve -> f64
// args: n:i32=1400 iterations:i32=8 b:f64[1400] x:f64[1400]
// args: n:i32=11 iterations:i32=3 b:f64[11] x:f64[11]
// tolerance: 1e-8
#include <math.h>
#include <stdio.h>
#define NA 1400

static double p[NA + 2], q[NA + 2], r[NA + 2];
static double rho, rho0, d;
static int naa;

static void apply(void)
{
    int j;
#pragma omp single nowait
    d = 0.0;
#pragma omp barrier
#pragma omp for reduction(+ : d)
    for (j = 1; j <= naa; j++) {
        q[j] = 2.5 * p[j] - p[j - 1] - p[j + 1];
        d = d + p[j] * q[j];
    }
}

static void advance(double x[])
{
    int j;
    double alpha, beta;
#pragma omp single
    {
        rho0 = rho;
        rho = 0.0;
    }
    alpha = rho0 / d;
#pragma omp for reduction(+ : rho)
    for (j = 1; j <= naa; j++) {
        x[j - 1] += alpha * p[j];
        r[j] -= alpha * q[j];
        rho += r[j] * r[j];
    }
    beta = rho / rho0;
#pragma omp for
    for (j = 1; j <= naa; j++)
        p[j] = r[j] + beta * p[j];
}

double solve(int n, int iterations, double b[], double x[])
{
    int j, it;
    naa = n;
    rho = 0.0;
#pragma omp parallel default(shared) private(j, it)
    {
#pragma omp for reduction(+ : rho)
        for (j = 1; j <= naa; j++) {
            x[j - 1] = 0.0;
            p[j] = r[j] = b[j - 1];
            rho += r[j] * r[j];
        }
        for (it = 1; it <= iterations; it++) {
            apply();
            advance(x);
        }
    }
    return sqrt(rho);
}

int main(void)
{
    static double b[NA] = {1}, x[NA];
    printf(" residual %20.13e\n", solve(NA, 25, b, x));
}
