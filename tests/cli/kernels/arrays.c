#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

float offset = 1;

void scale(int n, float gain, const float samples[n], float y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = gain * samples[i];
}

void shift(int n, const float x[n], float y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = x[i] + offset;
}

void cube(int a, int b, int c, const double x[a][b][c], double y[a][b][c])
{
    #pragma omp parallel for
    for (int i = 0; i < a; i++)
        for (int j = 0; j < b; j++)
            for (int k = 0; k < c; k++)
                y[i][j][k] = x[i][j][k] + k;
}

long count(long n, const bool flags[n])
{
    long total = 0;
    #pragma omp parallel for reduction(+:total)
    for (long i = 0; i < n; i++)
        total += flags[i];
    return total;
}

void rotate(int n, float complex by, float complex z[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        z[i] *= by;
}

int accumulate(int n, int total[n], const int x[n], int y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        total[i] += x[i];
        y[i] = total[i] / x[i];
    }
    return total[0];
}

void gather(int n, int m, const int table[m], const int key[n], int y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = table[key[i]];
}

void add_bias(int n, const float *bias, float *y)
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] += bias ? bias[i] : 7;
}

void mark(const int at[1], int *y)
{
    y[at[0]] = 1;
}

double same(double value)
{
    return value;
}

uint64_t echo(uint64_t word, int8_t small, bool negate, float real, double *wide)
{
    *wide = negate ? -real : real;
    return word + small;
}
