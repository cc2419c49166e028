/* Library functions that the front end inlines as it does a kernel's own. `library_NAME` is called for NAME.
 * This text is not preprocessed, and it reaches other functions only as __builtin_NAME, so no kernel can hide them. */

/* ---- Integers ---- */

// clang-format off
int library_abs(int x) { return x < 0 ? (int)-(unsigned)x : x; }
long library_labs(long x) { return x < 0 ? (long)-(unsigned long)x : x; }
long long library_llabs(long long x) { return __builtin_labs(x); }
long library_imaxabs(long x) { return __builtin_labs(x); }

int library___builtin_popcount(unsigned x) { return __builtin_hl_popcount(x); }
int library___builtin_popcountl(unsigned long x) { return __builtin_hl_popcount(x); }
int library___builtin_popcountll(unsigned long long x) { return __builtin_hl_popcount(x); }
int library___builtin_parity(unsigned x) { return __builtin_hl_popcount(x) & 1; }
int library___builtin_parityl(unsigned long x) { return __builtin_hl_popcount(x) & 1; }
int library___builtin_parityll(unsigned long long x) { return __builtin_hl_popcount(x) & 1; }
int library___builtin_clz(unsigned x) { return __builtin_hl_clz(x) - 32; }
int library___builtin_clzl(unsigned long x) { return __builtin_hl_clz(x); }
int library___builtin_clzll(unsigned long long x) { return __builtin_hl_clz(x); }
int library___builtin_ctz(unsigned x) { return __builtin_hl_ctz(x); }
int library___builtin_ctzl(unsigned long x) { return __builtin_hl_ctz(x); }
int library___builtin_ctzll(unsigned long long x) { return __builtin_hl_ctz(x); }
int library_ffs(int x) { return __builtin_ffsl(x); }
int library_ffsl(long x) { return x ? __builtin_hl_ctz(x) + 1 : 0; }
int library_ffsll(long long x) { return __builtin_ffsl(x); }
unsigned short library___builtin_bswap16(unsigned short x) { return x << 8 | x >> 8; }
unsigned library___builtin_bswap32(unsigned x) { return __builtin_hl_bswap(x) >> 32; }
unsigned long library___builtin_bswap64(unsigned long x) { return __builtin_hl_bswap(x); }

/* ---- Classifying floats ---- */

int library_isnan(double x) { return x != x; }
int library_isnanf(float x) { return x != x; }
int library_isinf(double x) { return (x == __builtin_inf()) | (x == -__builtin_inf()); }
int library_isinff(float x) { return (x == __builtin_inff()) | (x == -__builtin_inff()); }
int library_isinf_sign(double x) { return (x == __builtin_inf()) - (x == -__builtin_inf()); }
int library_isinf_signf(float x) { return (x == __builtin_inff()) - (x == -__builtin_inff()); }
int library_isfinite(double x) { return (x < __builtin_inf()) & (x > -__builtin_inf()); }
int library_isfinitef(float x) { return (x < __builtin_inff()) & (x > -__builtin_inff()); }
int library_isnormal(double x) { return __builtin_isfinite(x) & (x >= 0x1p-1022 || x <= -0x1p-1022); }
int library_isnormalf(float x) { return __builtin_isfinite(x) & (x >= 0x1p-126f || x <= -0x1p-126f); }
int library_signbit(double x) { return __builtin_hl_bits(x) < 0; }
int library_signbitf(float x) { return __builtin_hl_bitsf(x) < 0; }
int library_isgreater(double x, double y) { return x > y; }
int library_isgreaterequal(double x, double y) { return x >= y; }
int library_isless(double x, double y) { return x < y; }
int library_islessequal(double x, double y) { return x <= y; }
int library_islessgreater(double x, double y) { return x < y || x > y; }
int library_isunordered(double x, double y) { return x != x || y != y; }
// clang-format on

int library_fpclassify(int nan, int infinite, int normal, int subnormal, int zero, double x)
{
    return x != x ? nan : __builtin_isinf(x) ? infinite : __builtin_isnormal(x) ? normal : x == 0 ? zero : subnormal;
}

int library_fpclassifyf(int nan, int infinite, int normal, int subnormal, int zero, float x)
{
    return x != x ? nan : __builtin_isinf(x) ? infinite : __builtin_isnormal(x) ? normal : x == 0 ? zero : subnormal;
}

/* ---- Mathematics with two results ---- */

double library_frexp(double x, int *exponent)
{
    const int e = x != 0 && __builtin_isfinite(x) ? __builtin_ilogb(x) + 1 : 0;
    *exponent = e;
    return __builtin_scalbn(x, -e);
}

float library_frexpf(float x, int *exponent)
{
    return __builtin_frexp(x, exponent);
}

double library_modf(double x, double *whole)
{
    *whole = __builtin_trunc(x);
    return __builtin_copysign(__builtin_isinf(x) ? 0 : x - __builtin_trunc(x), x);
}

float library_modff(float x, float *whole)
{
    *whole = __builtin_truncf(x);
    return __builtin_copysignf(__builtin_isinf(x) ? 0 : x - __builtin_truncf(x), x);
}

void library_sincos(double x, double *sine, double *cosine)
{
    *sine = __builtin_sin(x);
    *cosine = __builtin_cos(x);
}

void library_sincosf(float x, float *sine, float *cosine)
{
    *sine = __builtin_sinf(x);
    *cosine = __builtin_cosf(x);
}

/* ---- Strings ---- */

unsigned long library_strlen(const char *text)
{
    unsigned long length = 0;
    while (text[length])
        length++;
    return length;
}

int library_memcmp(const void *left, const void *right, unsigned long count)
{
    const unsigned char *a = left, *b = right;
    for (unsigned long i = 0; i < count; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}

int library_strncmp(const char *a, const char *b, unsigned long count)
{
    for (unsigned long i = 0; i < count; i++)
        if (a[i] != b[i] || !a[i])
            return (unsigned char)a[i] - (unsigned char)b[i];
    return 0;
}

int library_strcmp(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return (unsigned char)*a - (unsigned char)*b;
}

/* ---- Complex operators. An infinite operand gives an infinite result, even where the plain formula has NaNs. ---- */

/* One part of an operand, reduced to what decides the direction of an infinite result. */
double library_hl_direction(double part, int operand_is_infinite)
{
    return operand_is_infinite || part != part ? __builtin_copysign(__builtin_isinf(part), part) : part;
}

double _Complex library_hl_infinite_product(double a, double b, double c, double d, int overflowed)
{
    const int left = __builtin_isinf(a) | __builtin_isinf(b), right = __builtin_isinf(c) | __builtin_isinf(d);
    const double p = __builtin_hl_direction(a, left), q = __builtin_hl_direction(b, left);
    const double r = __builtin_hl_direction(c, right), s = __builtin_hl_direction(d, right);
    const double scale = left | right | overflowed ? __builtin_inf() : __builtin_nan("");
    return __builtin_complex(scale * (p * r - q * s), scale * (p * s + q * r));
}

double _Complex library_hl_multiply(double _Complex z, double _Complex w)
{
    const double a = __real__ z, b = __imag__ z, c = __real__ w, d = __imag__ w;
    double _Complex product = __builtin_complex(a * c - b * d, a * d + b * c);
    if (__real__ product != __real__ product && __imag__ product != __imag__ product)
        product = __builtin_hl_infinite_product(a, b, c, d,
                                                __builtin_isinf(a * c) | __builtin_isinf(b * d) |
                                                    __builtin_isinf(a * d) | __builtin_isinf(b * c));
    return product;
}

float _Complex library_hl_multiplyf(float _Complex z, float _Complex w)
{
    const float p = __real__ z, q = __imag__ z, r = __real__ w, s = __imag__ w;
    float _Complex product = __builtin_complex(p * r - q * s, p * s + q * r);
    if (__real__ product != __real__ product && __imag__ product != __imag__ product)
        product = __builtin_hl_infinite_product(p, q, r, s,
                                                __builtin_isinf(p * r) | __builtin_isinf(q * s) |
                                                    __builtin_isinf(p * s) | __builtin_isinf(q * r));
    return product;
}

double _Complex library_hl_special_quotient(double a, double b, double c, double d)
{
    const int above = __builtin_isinf(a) | __builtin_isinf(b), below = __builtin_isinf(c) | __builtin_isinf(d);
    if (c == 0 && d == 0)
        return __builtin_copysign(__builtin_inf(), c) * __builtin_complex(a, b);
    const double p = above ? __builtin_hl_direction(a, 1) : a, q = above ? __builtin_hl_direction(b, 1) : b;
    const double r = below ? __builtin_hl_direction(c, 1) : c, s = below ? __builtin_hl_direction(d, 1) : d;
    const double scale = above == below ? __builtin_nan("") : above ? __builtin_inf() : 0;
    return scale * __builtin_complex(p * r + q * s, q * r - p * s);
}

/* Divides through by the divisor's larger part, so that nothing is squared. */
double _Complex library_hl_divide(double _Complex z, double _Complex w)
{
    const double larger = __builtin_fmax(__builtin_fabs(__real__ w), __builtin_fabs(__imag__ w));
    const double scale = larger > 0x1p1022 ? 0.5 : larger < 0x1p-970 ? 0x1p52 : 1;
    const double a = scale * __real__ z, b = scale * __imag__ z, c = scale * __real__ w, d = scale * __imag__ w;
    const int upright = __builtin_fabs(c) < __builtin_fabs(d);
    const double ratio = (upright ? c : d) / (upright ? d : c), divisor = upright ? c * ratio + d : d * ratio + c;
    double _Complex quotient =
        __builtin_complex(upright ? a * ratio + b : b * ratio + a, upright ? b * ratio - a : b - a * ratio) / divisor;
    if (__real__ quotient != __real__ quotient && __imag__ quotient != __imag__ quotient)
        quotient = __builtin_hl_special_quotient(a, b, c, d);
    return quotient;
}

/* ---- <complex.h> ---- */

/* A zero stays zero, even beside an infinity. */
double library_hl_scaled(double size, double share)
{
    return share == 0 ? __builtin_copysign(0, size) * share : size * share;
}

double _Complex library_cexp(double _Complex z)
{
    const double size = __builtin_exp(__real__ z),
                 angle = size == 0 && !__builtin_isfinite(__imag__ z) ? 0 : __imag__ z;
    return __builtin_complex(size * __builtin_cos(angle), __builtin_hl_scaled(size, __builtin_sin(angle)));
}

float _Complex library_cexpf(float _Complex z)
{
    const float size = __builtin_expf(__real__ z), turn = size == 0 && !__builtin_isfinite(__imag__ z) ? 0 : __imag__ z;
    return __builtin_complex(size * __builtin_cosf(turn), turn == 0 ? turn : size * __builtin_sinf(turn));
}

double _Complex library_clog(double _Complex z)
{
    const double x = __builtin_fabs(__real__ z), y = __builtin_fabs(__imag__ z), size = __builtin_hypot(x, y);
    const double large = x > y ? x : y, small = x > y ? y : x;
    const double near_one = __builtin_log1p((large - 1) * (large + 1) + small * small) / 2;
    return __builtin_complex(size > 0.75 && size < 1.25 ? near_one : __builtin_log(size), __builtin_carg(z));
}

double _Complex library_csqrt(double _Complex z)
{
    const double x = __real__ z, y = __imag__ z;
    if (__builtin_isinf(y) || (x == 0 && y == 0))
        return __builtin_complex(__builtin_fabs(y), y);
    const double scale = __builtin_fabs(x) + __builtin_fabs(y) > 1 ? 0.25 : 4;
    const double large =
        __builtin_sqrt((__builtin_fabs(scale * x) + __builtin_hypot(scale * x, scale * y)) / 2) / __builtin_sqrt(scale);
    const double small = __builtin_fabs(y) / (2 * large);
    return __builtin_complex(x < 0 ? small : large, __builtin_copysign(x < 0 ? large : small, y));
}

double _Complex library_csinh(double _Complex z)
{
    return __builtin_complex(__builtin_sinh(__real__ z) * __builtin_cos(__imag__ z),
                             __builtin_hl_scaled(__builtin_cosh(__real__ z), __builtin_sin(__imag__ z)));
}

double _Complex library_ccosh(double _Complex z)
{
    return __builtin_complex(__builtin_cosh(__real__ z) * __builtin_cos(__imag__ z),
                             __builtin_hl_scaled(__builtin_sinh(__real__ z), __builtin_sin(__imag__ z)));
}

double _Complex library_csin(double _Complex z)
{
    const double _Complex turned = __builtin_csinh(__builtin_complex(-__imag__ z, __real__ z));
    return __builtin_complex(__imag__ turned, -__real__ turned);
}

// clang-format off
double _Complex library_ccos(double _Complex z) { return __builtin_ccosh(__builtin_complex(-__imag__ z, __real__ z)); }
double _Complex library_cpow(double _Complex z, double _Complex w) { return __builtin_cexp(w * __builtin_clog(z)); }
double _Complex library_conj(double _Complex z) { return ~z; }
double library_creal(double _Complex z) { return __real__ z; }
double library_cimag(double _Complex z) { return __imag__ z; }
double library_cabs(double _Complex z) { return __builtin_hypot(__real__ z, __imag__ z); }
double library_carg(double _Complex z) { return __builtin_atan2(__imag__ z, __real__ z); }

float _Complex library_conjf(float _Complex z) { return ~z; }
float library_crealf(float _Complex z) { return __real__ z; }
float library_cimagf(float _Complex z) { return __imag__ z; }
float library_cabsf(float _Complex z) { return __builtin_hypotf(__real__ z, __imag__ z); }
float library_cargf(float _Complex z) { return __builtin_atan2f(__imag__ z, __real__ z); }
float _Complex library_clogf(float _Complex z) { return __builtin_clog(z); }
float _Complex library_csqrtf(float _Complex z) { return __builtin_csqrt(z); }
float _Complex library_csinf(float _Complex z) { return __builtin_csin(z); }
float _Complex library_ccosf(float _Complex z) { return __builtin_ccos(z); }
float _Complex library_csinhf(float _Complex z) { return __builtin_csinh(z); }
float _Complex library_ccoshf(float _Complex z) { return __builtin_ccosh(z); }
float _Complex library_cpowf(float _Complex z, float _Complex w) { return __builtin_cpow(z, w); }
// clang-format on
