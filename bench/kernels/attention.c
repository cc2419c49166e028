// A language model: one token through one attention block, in the style of small inference programs.
// call: attend
// args: dim:i32=512 heads:i32=8 length:i32=256 gain:f32[512] wq:f32[262144]=-0.05..0.05 wo:f32[262144]=-0.05..0.05 keys:f32[131072] values:f32[131072] x:f32[512]
// bind: dim,heads,length,gain,wq,wo,keys,values
// tolerance: 1e-3
#include <math.h>

static void matmul(float *out, float *x, float *w, int n, int d)
{
    int i;
    #pragma omp parallel for private(i)
    for (i = 0; i < d; i++) {
        float v = 0.0f;
        for (int j = 0; j < n; j++)
            v += w[i * n + j] * x[j];
        out[i] = v;
    }
}

void attend(int dim, int heads, int length, float *gain, float *wq, float *wo, float *keys, float *values, float *x)
{
    float normed[dim], q[dim], mixed[dim], out[dim], scores[heads * length];
    int size = dim / heads;
    float squares = 0;
    for (int j = 0; j < dim; j++)
        squares += x[j] * x[j];
    for (int j = 0; j < dim; j++)
        normed[j] = gain[j] * x[j] / sqrtf(squares / dim + 1e-5f);
    matmul(q, normed, wq, dim, dim);

    #pragma omp parallel for
    for (int h = 0; h < heads; h++) {
        float *score = scores + h * length, top = -INFINITY, total = 0;
        for (int t = 0; t < length; t++) {
            float s = 0;
            for (int i = 0; i < size; i++)
                s += q[h * size + i] * keys[t * dim + h * size + i];
            score[t] = s / sqrtf(size);
        }
        for (int t = 0; t < length; t++)
            top = fmaxf(top, score[t]);
        for (int t = 0; t < length; t++)
            score[t] = expf(score[t] - top);
        for (int t = 0; t < length; t++)
            total += score[t];
        for (int i = 0; i < size; i++) {
            float s = 0;
            for (int t = 0; t < length; t++)
                s += score[t] * values[t * dim + h * size + i];
            mixed[h * size + i] = s / total;
        }
    }
    matmul(out, mixed, wo, dim, dim);
    for (int j = 0; j < dim; j++)
        x[j] += out[j];
}
