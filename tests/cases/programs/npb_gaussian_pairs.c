// A generator that each iteration jumps ahead in, with per-thread tallies merged in a critical section.
// call: tally_pairs -> f64
// args: batches:i32=3000 counts:f64[10]=0..0
// args: batches:i32=3 counts:f64[10]=0..0
// tolerance: 1e-9
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#define NQ 10
#define PAIRS 16
#define MASK ((UINT64_C(1) << 46) - 1)

static uint64_t multiplier = 1220703125;

static double next(uint64_t *state)
{
    *state = *state * multiplier & MASK;
    return ldexp((double)*state, -46);
}

static uint64_t jump(uint64_t state, unsigned steps)
{
    for (uint64_t power = multiplier; steps; steps >>= 1, power = power * power & MASK)
        if (steps & 1)
            state = state * power & MASK;
    return state;
}

double tally_pairs(int batches, double counts[NQ])
{
    double sx = 0.0, sy = 0.0;
#pragma omp parallel
    {
        double mine[NQ], x[2 * PAIRS];
        int i, k;
        for (i = 0; i < NQ; i++)
            mine[i] = 0.0;
#pragma omp for reduction(+ : sx, sy) schedule(static)
        for (k = 0; k < batches; k++) {
            uint64_t state = jump(271828183, 2 * PAIRS * k);
            for (i = 0; i < 2 * PAIRS; i++)
                x[i] = 2.0 * next(&state) - 1.0;
            for (i = 0; i < PAIRS; i++) {
                double t = x[2 * i] * x[2 * i] + x[2 * i + 1] * x[2 * i + 1];
                if (t > 1.0)
                    continue;
                t = sqrt(-2.0 * log(t) / t);
                double u = fabs(x[2 * i] * t), v = fabs(x[2 * i + 1] * t);
                mine[(int)fmax(u, v)] += 1.0;
                sx += u, sy += v;
            }
        }
#pragma omp critical(merge)
        for (i = 0; i < NQ; i++)
            counts[i] += mine[i];
    }
    return sx + 2 * sy;
}

int main(void)
{
    double counts[NQ] = {0};
    printf("%25.15e\n", tally_pairs(64, counts));
}
