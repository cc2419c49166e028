// Every function of <math.h> that OpenCL has, for both types.
// call: all_of_them
// args: n:i32=40 x:f64[40]=0.1..0.9 single:f32[40,48] full:f64[40,48] whole:i64[40,16]
#define _GNU_SOURCE
#include <math.h>

#define REALS(f, x, out)                                                                                              \
    {                                                                                                                 \
        const __typeof__(x) all[48] = {                                                                               \
            acos##f(x), acosh##f(x + 1), asin##f(x), asinh##f(x), atan##f(x), atanh##f(x), cbrt##f(x), ceil##f(x),    \
            cos##f(x), cosh##f(x), erf##f(x), erfc##f(x), exp##f(x), exp10##f(x), exp2##f(x), expm1##f(x),            \
            fabs##f(-x), floor##f(-x), lgamma##f(x), log##f(x), log10##f(x), log1p##f(x), log2##f(x), logb##f(x),     \
            nearbyint##f(8 * x), rint##f(8 * x), round##f(8 * x), sin##f(x), sinh##f(x), sqrt##f(x), tan##f(x),       \
            tanh##f(x), tgamma##f(x), trunc##f(8 * x), atan2##f(x, 2), copysign##f(x, -1), fdim##f(x, 0.5f),          \
            fmax##f(x, 0.5f), fmin##f(x, 0.5f), fmod##f(x, 0.25f), hypot##f(x, 1), nextafter##f(x, 2), pow##f(x, x),  \
            remainder##f(x, 0.25f), fma##f(x, x, 1), ldexp##f(x, i % 3), scalbn##f(x, -i), x};                        \
        for (int k = 0; k < 48; k++)                                                                                  \
            out[k] = all[k];                                                                                          \
    }

#define WHOLES(f, x, out)                \
    (out)[0] = ilogb##f(x);              \
    (out)[1] = ilogb##f(x * 0);          \
    (out)[2] = lrint##f(x * 0x1p40f);    \
    (out)[3] = lround##f(x * -64);       \
    (out)[4] = llrint##f(i + 0.5f);      \
    (out)[5] = llround##f(i + 0.5f);

void all_of_them(int n, const double x[n], float single[n][48], double full[n][48], long whole[n][16])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        const float narrow = x[i];
        const double wide = x[i];
        REALS(f, narrow, single[i])
        REALS(, wide, full[i])
        WHOLES(f, narrow, whole[i])
        WHOLES(, wide, whole[i] + 6)
        const unsigned long bits = (unsigned long)i << i;
        whole[i][12] = __builtin_popcountl(bits);
        whole[i][13] = i ? __builtin_clzl(bits) + 100 * __builtin_ctzl(bits) : 0;
        whole[i][14] = __builtin_bswap64(bits);
        long product;
        whole[i][15] = __builtin_mul_overflow((long)bits, (long)bits, &product);
    }
}
