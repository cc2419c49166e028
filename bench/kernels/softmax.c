// Inference: a softmax over each row, with its sum written without a simd pragma.
// call: layer_softmax
// args: rows:i32=64 cols:i32=4096 x:f32[64,4096]=-5..5 y:f32[64,4096]
// bind: cols
#include <math.h>
#include <stddef.h>
void layer_softmax(int rows, int cols, const float *restrict x, float *restrict y)
{
    #pragma omp parallel for
    for (int r = 0; r < rows; r++) {
        const float *p = x + (size_t)r * cols; float *q = y + (size_t)r * cols;
        float m = p[0], s = 0;
        for (int c = 1; c < cols; c++) if (p[c] > m) m = p[c];
        for (int c = 0; c < cols; c++) { q[c] = expf(p[c] - m); s += q[c]; }
        for (int c = 0; c < cols; c++) q[c] /= s;
    }
}
