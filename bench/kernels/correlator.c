// Satellite navigation: correlate a stored second of samples with eight shifts of a fixed code.
// call: correlator
// args: shifts:i32=8 n:i32=1023000 samples:f32[1023000] code:f32[1024023] offset:i32[8]=0..1023 power:f32[8]
// bind: shifts,n,samples,code
// tolerance: 1e-3
void correlator(int shifts, int n, const float samples[n], const float code[n + 1023], const int offset[shifts],
                float power[shifts])
{
    #pragma omp parallel for
    for (int s = 0; s < shifts; s++) {
        const float *shifted = code + offset[s];
        float sum = 0;
        #pragma omp simd reduction(+:sum)
        for (int k = 0; k < n; k++)
            sum += samples[k] * shifted[k];
        power[s] = sum * sum;
    }
}
