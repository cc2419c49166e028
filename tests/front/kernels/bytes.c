// memcpy, memmove and memset move exactly their bytes, whatever the types, alignments and sizes.
// call: bytes
// args: n:i32=101 odd:i32=13 f:f32[101] d:f64[101] b:u8[808]=0..255 w:i32[101] out:u64[8]
// args: n:i32=9 odd:i32=0 f:f32[9] d:f64[9] b:u8[72]=0..255 w:i32[9] out:u64[8]
// tolerance: 0
#include <stdint.h>
#include <string.h>

typedef struct {
    short id;
    float x, y;
} point;

static void swap(void *a, void *b, size_t size)
{
    char spare[size];
    memcpy(spare, a, size);
    memcpy(a, b, size);
    memcpy(b, spare, size);
}

void bytes(int n, int odd, float f[n], double d[n], uint8_t b[8 * n], int w[n], uint64_t out[8])
{
    const size_t size = (n - 1) * sizeof(float);
    memmove(f + 1, f, size);
    memmove(d, d + 2, sizeof(double) * (n - 2));
    memmove(b + 3, b, 4);
    memmove(w, w + 1, 3 * sizeof *w);
    memcpy(&out[0], b + 1, 8);
    memcpy(&out[1], &d[3], sizeof(double));
    memcpy(b + 9, &f[2], sizeof(float));
    memcpy(b + 17, w, odd);
    memcpy(&out[2], f, 2 * sizeof *f);
    memset(w + 4, odd, 2 * sizeof(int) + 1);
    memset(f + 5, 0x3f, sizeof(float) * 2);
    memset(d + n / 2, 0, n / 4 * sizeof *d);
    swap(&d[0], &d[1], sizeof *d);

    point points[n], one;
    memset(points, 0, sizeof points);
    points[1] = (point){3, f[0], 2};
    memmove(points + 1, points, 3 * sizeof(point));
    memcpy(&one, __builtin_memcpy(points + 5, points + 2, sizeof one), sizeof one);
    out[3] = one.id + one.y + (one.x == f[0]) + points[n - 1].id;

    int grid[3][n];
    memset(grid, -1, sizeof grid);
    memcpy(grid[1], w, sizeof grid[1]);
    out[4] = grid[0][2] + grid[1][n - 1] + grid[2][0] + sizeof grid;
}
