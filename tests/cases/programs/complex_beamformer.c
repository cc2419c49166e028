// Single-precision complex products, quotients and reductions.
// call: steer -> f32
// args: beams:i32=181 sensors:i32=48 samples:c64[48] gain:c64[48]=0.5..1 pattern:c64[181]
// args: beams:i32=2 sensors:i32=3 samples:c64[3] gain:c64[3]=0.5..1 pattern:c64[2]
// tolerance: 1e-3
#include <complex.h>
#include <math.h>

float steer(int beams, int sensors, float _Complex samples[sensors], float _Complex gain[sensors],
            float _Complex pattern[beams])
{
    float peak = 0;
    float complex total = 0;
#pragma omp parallel for reduction(max : peak) reduction(+ : total)
    for (int b = 0; b < beams; b++) {
        float step = (float)M_PI * cosf((float)M_PI * b / beams);
        float complex sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int s = 0; s < sensors; s++)
            sum += conjf(cosf(step * s) + sinf(step * s) * I) * samples[s] / gain[s];
        pattern[b] = sum;
        total += sum;
        peak = fmaxf(peak, cabsf(sum));
    }
    return peak + (crealf(total) - __imag__ total) / beams;
}
