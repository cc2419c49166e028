// Pointers kept in local structs and arrays, chosen by index or swapped, still reach the right array.
// call: views
// args: n:i32=64 pool:f32[192] a:f32[64] b:f32[64]
#include <string.h>

typedef struct {
    int size;
    float *key, *value, *scratch;
} layer;

static void carve(layer *l, float *pool, int size)
{
    l->size = size;
    l->key = pool, pool += size;
    l->value = pool, pool += size;
    l->scratch = pool;
}

static void mix(const layer *l, float *out)
{
#pragma omp parallel for
    for (int i = 0; i < l->size; i++)
        out[i] += l->scratch[i] = l->key[i] * l->value[l->size - 1 - i];
}

void views(int n, float *pool, float *a, float *b)
{
    layer first, second;
    carve(&first, pool, n);
    memcpy(&second, &first, sizeof second);
    second.key = b;
    mix(&first, a);
    mix(&second, a);

    float *sides[2] = {a, b}, *rows[4];
    for (int step = 0; step < 3; step++) {
#pragma omp parallel for
        for (int i = 1; i < n; i++)
            sides[1 - step % 2][i] = sides[step % 2][i - 1] / 2;
    }
    for (int r = 0; r < 4; r++)
        rows[r] = pool + r * (n / 4);
    float **grid = rows;
#pragma omp parallel for
    for (int r = 0; r < 4; r++)
        grid[r][r] = sides[r & 1][r];
}
