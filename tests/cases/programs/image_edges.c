// Interleaved colour bytes, a grey scratch image, clamped borders and two constant masks.
// call: edges
// args: rgb:u8[60903]=0..255 out:u8[20301] width:i32=201 height:i32=101
// args: rgb:u8[15]=0..255 out:u8[5] width:i32=1 height:i32=5
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned char byte;
static const signed char across[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
static const signed char down[][3] = {-1, -2, -1, 0, 0, 0, 1, 2, 1};

static inline int clamp(int v, int low, int high)
{
    if (v < low) return low;
    if (v > high) return high;
    return v;
}

void edges(byte *rgb, byte *out, int width, int height)
{
    byte grey[height][width];
#pragma omp parallel for simd
    for (long i = 0; i < (long)width * height; i++) {
        byte *pixel = rgb + 3 * i;
        grey[i / width][i % width] = (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2] + 128) >> 8;
    }
#pragma omp parallel for collapse(2)
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            int gx = 0, gy = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++) {
                    int v = grey[clamp(y + dy, 0, height - 1)][clamp(x + dx, 0, width - 1)];
                    gx += v * across[dy + 1][dx + 1];
                    gy += v * down[dy + 1][dx + 1];
                }
            out[y * width + x] = (byte)clamp((int)lround(sqrt(gx * gx + gy * gy)), 0, 255);
        }
}

int main(void)
{
    byte rgb[12] = {255}, out[4];
    edges(rgb, out, 2, 2);
    printf("P5\n2 2\n255\n");
    return fwrite(out, 1, sizeof out, stdout) != sizeof out;
}
