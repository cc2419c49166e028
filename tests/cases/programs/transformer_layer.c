// One attention layer: local structs of pointers into a block of weights, and a cache that is state.
// call: forward -> i32
// args: dim:i32=64 heads:i32=4 context:i32=8 weights:f32[16448]=-0.3..0.3 cache:f32[1024] position:i32[1]=0..0 x:f32[64]
// args: dim:i32=12 heads:i32=3 context:i32=3 weights:f32[588]=-0.5..0.5 cache:f32[72] position:i32[1]=0..0 x:f32[12]
// bind: dim,heads,context,weights,cache,position
// calls: 5
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    float *norm, *wq, *wk, *wv, *wo;
} Weights;

static void map_weights(Weights *w, float *ptr, int dim)
{
    w->norm = ptr;
    ptr += dim;
    w->wq = ptr;
    w->wk = ptr += dim * dim;
    w->wv = ptr += dim * dim;
    w->wo = ptr + dim * dim;
}

void rmsnorm(float *o, float *x, float *weight, int size)
{
    float ss = 0.0f;
    for (int j = 0; j < size; j++)
        ss += x[j] * x[j];
    ss = 1.0f / sqrtf(ss / size + 1e-5f);
    for (int j = 0; j < size; j++)
        o[j] = weight[j] * (ss * x[j]);
}

void softmax(float *x, int size)
{
    float top = x[0], sum = 0.0f;
    for (int i = 1; i < size; i++)
        if (x[i] > top)
            top = x[i];
    for (int i = 0; i < size; i++)
        sum += x[i] = expf(x[i] - top);
    for (int i = 0; i < size; i++)
        x[i] /= sum;
}

void matmul(float *out, float *x, float *w, int n, int d)
{
    int i;
#pragma omp parallel for private(i)
    for (i = 0; i < d; i++) {
        float val = 0.0f;
        for (int j = 0; j < n; j++)
            val += w[i * n + j] * x[j];
        out[i] = val;
    }
}

int forward(int dim, int heads, int context, float *weights, float *cache, int *position, float *x)
{
    Weights w;
    map_weights(&w, weights, dim);
    float xb[dim], q[dim], att[heads * context];
    int pos = (*position)++ % context, size = dim / heads, h;
    float *keys = cache, *values = cache + context * dim;

    rmsnorm(xb, x, w.norm, dim);
    matmul(q, xb, w.wq, dim, dim);
    matmul(keys + pos * dim, xb, w.wk, dim, dim);
    matmul(values + pos * dim, xb, w.wv, dim, dim);
    for (int i = 0; i < dim; i += 2) {
        float angle = pos / powf(10000.0f, i % size / (float)size), c = cosf(angle), s = sinf(angle);
        for (int v = 0; v < 2; v++) {
            float *vec = v == 0 ? q : keys + pos * dim;
            float v0 = vec[i], v1 = vec[i + 1];
            vec[i] = v0 * c - v1 * s;
            vec[i + 1] = v0 * s + v1 * c;
        }
    }
#pragma omp parallel for private(h)
    for (h = 0; h < heads; h++) {
        float *scores = att + h * context, *out = xb + h * size;
        for (int t = 0; t <= pos; t++) {
            float dot = 0.0f;
            for (int i = 0; i < size; i++)
                dot += q[h * size + i] * keys[t * dim + h * size + i];
            scores[t] = dot / sqrtf(size);
        }
        softmax(scores, pos + 1);
        memset(out, 0, size * sizeof(float));
        for (int t = 0; t <= pos; t++)
            for (int i = 0; i < size; i++)
                out[i] += scores[t] * values[t * dim + h * size + i];
    }
    matmul(q, xb, w.wo, dim, dim);
    for (int i = 0; i < dim; i++)
        x[i] += q[i];
    return pos;
}

int main(void)
{
    float weights[18] = {1, 1}, cache[4], x[2] = {1, 2};
    int position = 0;
    forward(2, 1, 1, weights, cache, &position, x);
    printf("%f\n", x[0]);
    return EXIT_SUCCESS;
}
