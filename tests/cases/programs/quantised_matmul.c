// Blocks of packed four-bit weights, with a union for the bits of a half-precision scale.
// call: matmul_q4
// args: out:f32[301] x:i8[256]=-127..127 w:{scale:u16;nibbles:u8[16]}[2408]=0..255 n:i32=256 d:i32=301
// args: out:f32[3] x:i8[32]=-127..127 w:{scale:u16;nibbles:u8[16]}[3]=0..255 n:i32=32 d:i32=3
// bind: w,n,d
#include <assert.h>
#include <stdint.h>
#define GROUP 32

typedef struct {
    uint16_t scale;
    uint8_t nibbles[GROUP / 2];
} block_q4;
static_assert(sizeof(block_q4) == 18, "blocks have no padding");

static inline __attribute__((always_inline)) float from_half(uint16_t h)
{
    union {
        uint32_t bits;
        float value;
    } u = {.bits = (uint32_t)(h & 0x8000) << 16 | ((h & 0x7fffu) + (112 << 10)) << 13};
    return u.value;
}

void matmul_q4(float *__restrict__ out, int8_t *__restrict__ x, block_q4 *__restrict__ w, int n, int d)
{
    const int blocks = n / GROUP;
#pragma omp parallel for
    for (int row = 0; row < d; row++) {
        block_q4 *b = &w[row * blocks];
        float sum = 0;
        for (int8_t *in = x; in < x + n; in += GROUP, b++) {
            int32_t dot = 0;
#pragma GCC unroll 4
            for (int j = 0; j < GROUP / 2; j++)
                dot += ((b->nibbles[j] & 0x0F) - 8) * in[j] + ((b->nibbles[j] >> 4) - 8) * in[j + GROUP / 2];
            sum += dot * from_half(b->scale | 0x3000);
        }
        out[row] = sum;
    }
}
