// Derivatives: an Asian option by Monte Carlo, with a small generator in a struct.
// call: price -> f64
// args: paths:i32=16384 days:i32=64 seed:u32=7 spot:f32=100 strike:f32=101 volatility:f32=0.01
// bind: paths,days
// tolerance: 1e-4
#include <math.h>
#include <stdint.h>

typedef struct { uint32_t state; } generator;

static float uniform(generator *g)
{
    g->state = g->state * 747796405u + 2891336453u;
    return ((g->state ^ g->state >> 15) >> 8) * 0x1p-24f + 0x1p-25f;
}

double price(int paths, int days, uint32_t seed, float spot, float strike, float volatility)
{
    double total = 0;
    #pragma omp parallel for reduction(+:total)
    for (int p = 0; p < paths; p++) {
        generator g = {seed + 2654435761u * p};
        float s = spot, mean = 0;
        for (int d = 0; d < days; d++) {
            float radius = sqrtf(-2 * logf(uniform(&g)));
            s *= expf(volatility * radius * cosf(6.2831853f * uniform(&g)));
            mean += s / days;
        }
        total += fmaxf(mean - strike, 0);
    }
    return total / paths;
}
