// A private window that is sorted by insertion, then a histogram, a serial scan and a look-up.
// call: clean
// args: h:i32=90 w:i32=131 in:u8[90,131]=0..255 out:u8[90,131]=0..255
// args: h:i32=2 w:i32=7 in:u8[2,7]=0..255 out:u8[2,7]=0..255
#include <stddef.h>
#include <stdint.h>
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static uint8_t middle(uint8_t *v, size_t n)
{
    for (size_t i = 1; i < n; i++) {
        uint8_t key = v[i];
        size_t j = i;
        while (j > 0 && v[j - 1] > key) {
            v[j] = v[j - 1];
            j--;
        }
        v[j] = key;
    }
    return v[n / 2];
}

void clean(int h, int w, uint8_t in[h][w], uint8_t out[h][w])
{
    unsigned histogram[256] = {0};
    uint8_t map[256], window[9], *flat = &out[0][0];
#pragma omp parallel for private(window)
    for (int y = 1; y < h - 1; y++)
        for (int x = 1; x < w - 1; x++) {
            uint8_t *p = window;
            for (int k = 0; k < 9; k++)
                *p++ = in[y + k / 3 - 1][x + k % 3 - 1];
            out[y][x] = middle(window, COUNT(window));
        }
#pragma omp parallel for reduction(+ : histogram)
    for (int i = 0; i < h * w; i++)
        histogram[flat[i]]++;
    for (unsigned v = 0, below = 0; v < COUNT(map); v++)
        map[v] = 255 * (below += histogram[v]) / (h * w);
#pragma omp parallel for
    for (int i = 0; i < h * w; i++)
        flat[i] = map[flat[i]];
}
