// Row-by-row dynamic programming, with macros that evaluate their arguments twice and a memcpy at each end.
// call: cheapest
// args: rows:i32=9 cols:i32=20011 wall:i32[180099]=0..9 best:i32[20011] scratch:i32[20011]
// args: rows:i32=4 cols:i32=1 wall:i32[4]=0..9 best:i32[1] scratch:i32[1]
// args: rows:i32=13 cols:i32=70 wall:i32[910]=0..9 best:i32[70] scratch:i32[70]
#include <stdio.h>
#include <string.h>
#define MIN(a, b) ((a) <= (b) ? (a) : (b))

void cheapest(int rows, int cols, int *wall, int *best, int *scratch)
{
    int *src = scratch, *dst = best, *temp, min;
    memcpy(dst, wall, cols * sizeof(int));
    for (int t = 0; t < rows - 1; t++) {
        temp = src, src = dst, dst = temp;
#pragma omp parallel for private(min)
        for (int n = 0; n < cols; n++) {
            min = src[n];
            if (n > 0)
                min = MIN(min, src[n - 1]);
            if (n < cols - 1)
                min = MIN(min, src[n + 1]);
            dst[n] = wall[(t + 1) * cols + n] + min;
        }
    }
    if (dst != best)
        memcpy(best, dst, sizeof *best * cols);
}

int main(void)
{
    int wall[4] = {3, 1, 4, 1}, best[2], scratch[2];
    cheapest(2, 2, wall, best, scratch);
    printf("%d %d\n", best[0], best[1]);
}
