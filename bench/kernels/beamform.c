// Sonar: the power of 256 beams over one block of complex samples from 64 hydrophones.
// call: beamform
// args: beams:i32=256 sensors:i32=64 samples:i32=32 steering:c64[256,64] block:c64[32,64] power:f32[256]
// bind: beams,sensors,samples,steering
#include <complex.h>

void beamform(int beams, int sensors, int samples, const float complex steering[beams][sensors],
              const float complex block[samples][sensors], float power[beams])
{
    #pragma omp parallel for
    for (int b = 0; b < beams; b++) {
        float total = 0;
        for (int t = 0; t < samples; t++) {
            float complex sum = 0;
            #pragma omp simd reduction(+:sum)
            for (int s = 0; s < sensors; s++)
                sum += conjf(steering[b][s]) * block[t][s];
            total += crealf(sum) * crealf(sum) + cimagf(sum) * cimagf(sum);
        }
        power[b] = total;
    }
}
