// gcc's built-ins, <tgmath.h>, <float.h> and the rarer parts of <math.h> give the host's answers.
// call: builtins
// args: n:i32=500 a:i64[500]=-9223372036854775808..9223372036854775807 f:f32[500]=-40..40,special y:i64[500,12] z:f64[8,500]
// tolerance: 1e-6
#define _GNU_SOURCE
#include <assert.h>
#include <float.h>
#include <stdint.h>
#include <stdlib.h>
#include <tgmath.h>

#define likely(x) __builtin_expect(!!(x), 1)
#define LARGER(a, b) ({ __auto_type a_ = (a); typeof(b) b_ = (b); a_ > b_ ? a_ : b_; })
#define KIND(x) _Generic((x), float: 1, double: 2, long double: 3, const char *: 4, char *: 5, default: 6)

__attribute__((always_inline, const)) static inline int größer(int ü)
{
    return ü + 1;
}

enum apple { GREEN };
enum pear { RIPE };

static int old_style(a, b) short a; double b;
{
    return a + b;
}

void builtins(int n, const int64_t *a, const float *f, int64_t y[n][12], double z[8][n])
{
    const int64_t *aligned = __builtin_assume_aligned(a, 8);
    assert(n > 0 && a);
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        const int64_t v = aligned[i] >> i % 64, w = a[n - 1 - i] >> i % 50;
        const unsigned u = v;
        __builtin_prefetch(a + i + 64);
        y[i][0] = __builtin_popcount(u) + 100 * __builtin_popcountll(v) + 10000 * __builtin_parity(u);
        y[i][1] = likely(u && v) ? __builtin_clz(u) + 100 * __builtin_ctzl(v) + 10000 * __builtin_clzll(v) : -1;
        y[i][2] = __builtin_bswap16(v) ^ __builtin_bswap32(v) ^ __builtin_bswap64(v) ^ __builtin_ffs(u);
        int32_t narrow;
        int64_t wide;
        uint64_t positive;
        y[i][3] = __builtin_add_overflow(v, w, &wide) + 2 * __builtin_sub_overflow(u, w, &narrow) +
                  4 * __builtin_mul_overflow(v, (uint64_t)w, &positive);
        y[i][4] = wide ^ narrow ^ positive;
        y[i][5] = __builtin_mul_overflow(v, w, &wide) + 2 * __builtin_sub_overflow((uint64_t)v, (uint64_t)w, &positive);
        y[i][6] = LARGER(i, 7u) + (i % 3 ?: 9) + KIND(f[i]) + 10 * KIND("s") + 100 * KIND(sqrt(f[i])) + 1000 * KIND(pow(f[i], 2));
        y[i][7] = __builtin_choose_expr(__builtin_types_compatible_p(int64_t, long), 1, (void)0) + __builtin_constant_p(3 + 4) +
                  _Generic((enum apple)0, enum pear: 10, default: 20);
        y[i][8] = fpclassify(f[i]) + 10 * !!isnormal(f[i]) + 100 * isgreater(f[i], 1) + 1000 * isunordered(f[i], 0.0) + 10000 * isinf(f[i]);
        int exponent = 0;
        double whole, sine, cosine;
        z[0][i] = frexp(f[i], &exponent);
        y[i][9] = isfinite(f[i]) ? exponent + lround(f[i]) * 1000 : 0;
        y[i][10] = größer(i) + old_style(i, 2.5) + labs(v / 2) + 0b101 + 017 + sizeof(4000000000) + sizeof(0xffffffff);
        y[i][11] = sizeof __func__ + (f[i] < FLT_MAX) + (f[i] > -DBL_MAX) + (DBL_EPSILON < FLT_EPSILON);
        z[1][i] = modf(f[i], &whole);
        z[2][i] = whole;
        sincos(f[i], &sine, &cosine);
        z[3][i] = sine - 2 * cosine;
        z[4][i] = ldexp(f[i], i % 5) + 0x1.8p1;
        z[5][i] = fma(f[i], 2, cbrt(f[i])) + hypot(f[i], 1.0f);
        z[6][i] = fabs(f[i] + 2.0 * I) + erfc(f[i]);
        z[7][i] = remainder(f[i], 3) + copysign(1, f[i] == f[i] ? f[i] : 1) + exp2(i % 4);
    }
}
