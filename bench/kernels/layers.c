// Control: a policy network whose layers are a loop over two swapped buffers.
// call: policy
// args: layers:i32=6 n:i32=512 w:f32[6,512,512]=-0.1..0.1 bias:f32[6,512] x:f32[512] y:f32[512]
// bind: layers,n,w,bias
// tolerance: 1e-3
#include <math.h>
#include <string.h>

void policy(int layers, int n, const float *w, const float *bias, const float *x, float *y)
{
    float first[n], second[n], *in = first, *out = second;
    memcpy(in, x, n * sizeof *x);
    for (int l = 0; l < layers; l++) {
        #pragma omp parallel for
        for (int r = 0; r < n; r++) {
            const float *row = w + ((size_t)l * n + r) * n;
            float sum = bias[l * n + r];
            #pragma omp simd reduction(+:sum)
            for (int c = 0; c < n; c++)
                sum += row[c] * in[c];
            out[r] = tanhf(sum);
        }
        float *swap = in;
        in = out;
        out = swap;
    }
    memcpy(y, in, n * sizeof *y);
}
