// Complex arithmetic and <complex.h> agree with the C library, and keep infinities apart from NaNs.
// call: complex_numbers
// args: n:i32=300 a:c128[300]=-3..3 b:c64[300]=-3..3 y:c128[14,300] z:c64[4,300] kinds:i32[5,5,5,5,2]
#include <complex.h>
#include <math.h>

static const double complex units[] = {1, I, -1, -I, 0.5 + 2.0 * I, CMPLX(3, -4)};

static int kind_of(double complex v)
{
    if (isinf(creal(v)) || isinf(cimag(v)))
        return 1;
    return isnan(creal(v)) || isnan(cimag(v)) ? 2 : v == 0 ? 3 : 4;
}

void complex_numbers(int n, const double complex a[n], const float complex b[n], double complex y[14][n],
                     float complex z[4][n], int kinds[5][5][5][5][2])
{
    double complex total = 1, product = 1;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < n; i++) {
        double complex v = a[i], w = b[i];
        y[0][i] = v * w - 2 * v + (3 - w) / 4;
        y[1][i] = v / w + 1 / v;
        y[2][i] = cexp(v) * conj(w);
        y[3][i] = clog(v) + carg(w) * I;
        y[4][i] = csqrt(v) + cabs(w);
        y[5][i] = cpow(v, w / 3);
        y[6][i] = csin(v) + 2 * ccos(w);
        y[7][i] = csinh(v) - ccosh(w);
        y[8][i] = i % 2 ? -v : ~w;
        v *= v;
        v += 1;
        __imag__ w = creal(v);
        w = CMPLX(cimag(w), creal(w));
        y[9][i] = v + w * units[i % 6];
        y[10][i] = (v == w) + 2 * (v != 0) + !v + (double)v + (int)w;
        y[11][i] *= y[11][i];
        z[0][i] = b[i] * b[n - 1 - i];
        z[1][i] = b[i] / b[n - 1 - i];
        z[2][i] = cexpf(-2 * (float)M_PI * I * i / n) * cabsf(b[i]);
        z[3][i] = csqrtf(b[i]) + crealf(b[i]) * conjf(b[i]);
        total += a[i];
    }
#pragma omp parallel for reduction(* : product)
    for (int i = 0; i < 5; i++)
        product *= a[i];
    y[12][0] = total;
    y[13][0] = product;

    const double special[] = {0, -2, INFINITY, NAN, 1e308};
    for (int k = 0; k < 625; k++) {
        const int p = k / 125, q = k / 25 % 5, r = k / 5 % 5, s = k % 5;
        const double complex v = CMPLX(special[p], special[q]), w = CMPLX(special[r], special[s]);
        const int huge = p == 4 || q == 4 || r == 4 || s == 4;
        kinds[p][q][r][s][0] = huge ? 0 : kind_of(v * w);
        kinds[p][q][r][s][1] = huge ? 0 : kind_of(v / w);
    }
}
