// Quotients and roots are correctly rounded, also in loops that mix ordinary operands with extreme ones and zeros.
// call: digest
// args: n:i32=4099 m:i32=251 shift:i32=0 a:f32[4099]=-9..9 b:f32[251]=0.01..9 hash:u32[4099]
// args: n:i32=4099 m:i32=251 shift:i32=1 a:f32[4099]=-9..9,special b:f32[251]=-9..9,special hash:u32[4099]
// args: n:i32=33 m:i32=5 shift:i32=1 a:f32[33]=-9..9 b:f32[5]=-9..9 hash:u32[33]
#include <math.h>
#include <string.h>

static unsigned bits_of(float v)
{
    unsigned bits;
    memcpy(&bits, &v, sizeof bits);
    return v != v ? 1 : bits;
}

static float power_of_two(int exponent)
{
    unsigned bits = (unsigned)(127 + exponent) << 23;
    float v;
    memcpy(&v, &bits, sizeof v);
    return v;
}

void digest(int n, int m, int shift, const float a[n], const float b[m], unsigned hash[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        float top = i % 37 == 0 ? a[i] * 0.0f : a[i] * power_of_two(shift * (i % 251 - 125));
        unsigned h = 0;
        for (int j = 0; j < m; j++) {
            float bottom = b[j] * power_of_two(shift * (i / 17 % 241 - 120));
            h = h * 31 + bits_of(top / bottom) + 7 * bits_of(sqrtf(bottom));
        }
        hash[i] = h;
    }
}
