// A global table that the first call fills, guarded by a static flag.
// call: checksums -> u32
// args: packets:i32=2003 length:u64=61 bytes:u8[122183]=0..255 crc:u32[2003]
// args: packets:i32=5 length:u64=3 bytes:u8[15]=0..255 crc:u32[5]
// calls: 3
#include <inttypes.h>
#include <stdio.h>

static uint32_t table[256];

static void make_table(void)
{
    static int ready;
    if (ready)
        return;
#pragma omp parallel for
    for (int n = 0; n < 256; n++) {
        uint32_t c = (uint32_t)n;
        for (int k = 8; k--;)
            c = (c >> 1) ^ (0xEDB88320UL & -(c & 1));
        table[n] = c;
    }
    ready = 1;
}

static uint32_t crc32(const void *data, size_t length)
{
    const unsigned char *p = data, *end = p + length;
    uint32_t c = ~0U;
    while (p != end)
        c = table[(c ^ *p++) & 0xff] ^ (c >> 8);
    return ~c;
}

uint32_t checksums(int packets, size_t length, uint8_t *bytes, uint32_t *crc)
{
    uint32_t all = 0;
    make_table();
#pragma omp parallel for reduction(^ : all)
    for (int i = 0; i < packets; i++)
        all ^= crc[i] = crc32(bytes + i * length, length);
    return all ^ crc32("123456789", 9);
}

int main(void)
{
    uint8_t text[] = "abc";
    uint32_t crc;
    printf("%08" PRIx32 "\n", checksums(1, 3, text, &crc));
}
