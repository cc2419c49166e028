// A complex product with an infinite factor is infinite, in loops that reduce, that store, and that work in place.
// call: products
// args: n:i32=3001 odd:i32=-1 a:c64[3001] b:c64[3001] product:c64[3001] turned:c64[3001] sums:c64[3] facts:i32[3001]
// args: n:i32=3001 odd:i32=1777 a:c64[3001] b:c64[3001] product:c64[3001] turned:c64[3001] sums:c64[3] facts:i32[3001]
// tolerance: 1e-3
#include <complex.h>
#include <math.h>

static int kind(float complex z)
{
    return isinf(crealf(z)) || isinf(cimagf(z)) ? 2 : isnan(crealf(z)) || isnan(cimagf(z));
}

void products(int n, int odd, float complex a[n], const float complex b[n], float complex product[n],
              float complex turned[n], float complex sums[3], int facts[n])
{
    if (odd >= 0)
        a[odd] = CMPLXF(INFINITY, NAN);

    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        product[i] = a[i] * b[i];
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        turned[i] *= a[i];
    #pragma omp parallel for
    for (int part = 0; part < 3; part++) {
        float complex sum = 1;
        #pragma omp simd reduction(+:sum)
        for (int i = part * 1000; i < part * 1000 + 1000; i++)
            sum += a[i] * b[i];
        sums[part] = sum;
    }

    for (int i = 0; i < n; i++) {
        facts[i] = kind(product[i]) + 3 * kind(turned[i]) + 9 * kind(sums[i % 3]);
        if (i == odd)
            a[i] = product[i] = turned[i] = 0;
    }
    if (odd >= 0)
        sums[odd / 1000] = 0;
}
