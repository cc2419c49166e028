// Rounds written as macros, rotations, byte order builtins and a short last block.
// call: encrypt -> i32
// args: length:u64=100003 key:u32[8]=0..4294967295 counter:u64=4294967290 text:u8[100003]=0..255
// args: length:u64=70 key:u32[8]=0..4294967295 counter:u64=0 text:u8[70]=0..255
// bind: key
#include <stdint.h>
#include <string.h>

#define ROTATE(v, n) ((v) << (n) | (v) >> (32 - (n)))
#define MIX(a, b, d, n) (x[a] += x[b], x[d] ^= x[a], x[d] = ROTATE(x[d], n))
#define QUARTER(a, b, c, d) \
    do { MIX(a, b, d, 16); MIX(c, d, b, 12); MIX(a, b, d, 8); MIX(c, d, b, 7); } while (0)
#define unlikely(c) __builtin_expect(!!(c), 0)

static void keystream(uint8_t out[static 64], uint32_t key[8], uint64_t block)
{
    static const char label[16] = "sixteen letters!";
    uint32_t start[16] __attribute__((aligned(16))) = {[12] = (uint32_t)block, block >> 32}, x[16];
    memcpy(start, label, sizeof label);
    memcpy(start + 4, key, 32);
    memcpy(x, start, sizeof x);
    for (int round = 0; round < 8; round += 2) {
        for (int c = 0; c < 4; c++)
            QUARTER(c, 4 + c, 8 + c, 12 + c);
        for (int c = 0; c < 4; c++)
            QUARTER(c, 4 + (c + 1) % 4, 8 + (c + 2) % 4, 12 + (c + 3) % 4);
    }
    for (int i = 0; i < 16; i++) {
        uint32_t word = __builtin_bswap32(x[i] + start[i]);
        memcpy(&out[4 * i], &word, 4);
    }
}

int encrypt(size_t length, uint32_t key[8], uint64_t counter, uint8_t *text)
{
    int ones = 0;
#pragma omp parallel for reduction(+ : ones)
    for (size_t at = 0; at < length; at += 64) {
        uint8_t pad[64];
        size_t count = unlikely(length - at < 64) ? length - at : 64;
        keystream(pad, key, counter + at / 64);
        for (size_t i = 0; i < count; i++)
            ones += __builtin_popcount(text[at + i] ^= pad[i]);
    }
    return ones;
}
