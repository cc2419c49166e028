// An in-place transform on double complex values, with a bit-reversal of swaps.
// call: transform
// args: bits:i32=12 sign:i32=-1 x:c128[4096]
// args: bits:i32=3 sign:i32=1 x:c128[8]
// args: bits:i32=0 sign:i32=1 x:c128[1]
#include <complex.h>
#include <math.h>
#include <stdio.h>

typedef double complex cplx;

static unsigned reversed(unsigned v, int bits)
{
    unsigned r = 0;
    for (; bits > 0; bits--, v >>= 1)
        r = r << 1 | (v & 1);
    return r;
}

void transform(int bits, int sign, cplx *x)
{
    const unsigned n = 1u << bits;
#pragma omp parallel for
    for (unsigned i = 0; i < n; i++) {
        unsigned j = reversed(i, bits);
        if (i < j) {
            cplx t = x[i];
            x[i] = x[j];
            x[j] = t;
        }
    }
    for (unsigned half = 1; half < n; half <<= 1) {
#pragma omp parallel for
        for (unsigned b = 0; b < n / 2; b++) {
            unsigned k = b & (half - 1), at = 2 * b - k;
            cplx t = cexp(sign * I * M_PI * k / half) * x[at + half];
            x[at + half] = x[at] - t;
            x[at] += t;
        }
    }
    if (sign > 0) {
#pragma omp parallel for
        for (unsigned i = 0; i < n; i++)
            x[i] /= n;
    }
}

int main(void)
{
    cplx x[4] = {1, I};
    transform(2, -1, x);
    printf("%g%+gi\n", creal(x[1]), cimag(x[1]));
}
