// Fewer iterations than a GPU has blocks, each with a long reduction.
// call: correlate
// args: beams:i32=1 lags:i32=2 n:i32=150001 x:f32[1,150001] code:i8[150001]=-3..3 sums:f32[1,2] peaks:f32[1,2] weights:i64[2]
// args: beams:i32=2 lags:i32=1 n:i32=100003 x:f32[2,100003] code:i8[100003]=-3..3 sums:f32[2,1] peaks:f32[2,1] weights:i64[1]
// args: beams:i32=3 lags:i32=5 n:i32=4 x:f32[3,4] code:i8[4]=-3..3 sums:f32[3,5] peaks:f32[3,5] weights:i64[5]
// tolerance: 1e-3
#include <stdint.h>

void correlate(int beams, int lags, int n, const float x[beams][n], const int8_t code[n], float sums[beams][lags],
               float peaks[beams][lags], int64_t weights[lags])
{
    #pragma omp parallel for collapse(2)
    for (int b = 0; b < beams; b++)
        for (int lag = 0; lag < lags; lag++) {
            float sum = sums[b][lag], peak = 0.5f;
            #pragma omp simd reduction(+:sum) reduction(max:peak)
            for (int k = lag; k < n; k++) {
                float product = x[b][k] * x[b][k] * (code[k - lag] + 1);
                sum += product;
                peak = product > peak ? product : peak;
            }
            sums[b][lag] = sum / n;
            peaks[b][lag] = peak;
        }

    int lag, k;
    #pragma omp parallel for private(k)
    for (lag = 1; lag <= lags; lag++) {
        int64_t weight = lag;
        for (k = 0; k <= n - lag; k++)
            weight += code[k] * code[k + lag - 1] * (int64_t)k;
        weights[lag - 1] = weight;
    }
}
