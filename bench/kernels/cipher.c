// Networking: encrypts a buffer with the ChaCha20 stream. Rotations, macros and size_t.
// call: encrypt
// args: blocks:u64=16384 key:u32[12]=0..4000000000 plain:u32[16384,16]=0..4000000000 secret:u32[16384,16]
// args: blocks:u64=3 key:u32[12]=0..4000000000 plain:u32[3,16] secret:u32[3,16]
// bind: key
#include <stddef.h>
#include <stdint.h>

#define STIR(a, b, c, bits) (w[a] += w[b], w[c] ^= w[a], w[c] = w[c] << (bits) | w[c] >> (32 - (bits)))
#define QUARTER(a, b, c, d) (STIR(a, b, d, 16), STIR(c, d, b, 12), STIR(a, b, d, 8), STIR(c, d, b, 7))

void encrypt(size_t blocks, const uint32_t key[12], const uint32_t plain[blocks][16], uint32_t secret[blocks][16])
{
#pragma omp parallel for
    for (size_t block = 0; block < blocks; block++) {
        uint32_t start[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, w[16];
        for (int i = 0; i < 12; i++)
            start[4 + i] = key[i];
        start[12] += (uint32_t)block;
        for (int i = 0; i < 16; i++)
            w[i] = start[i];
        for (int round = 0; round < 10; round++) {
            QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
            QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
        }
        for (int i = 0; i < 16; i++)
            secret[block][i] = plain[block][i] ^ (w[i] + start[i]);
    }
}
