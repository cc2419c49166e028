/* The kernels that a machine is probed with. A profile's figures are defined by these, so they must not change. */
#include <math.h>
#include <stdint.h>

void echo(int n, const float x[n], float y[n])
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = 2 * x[i] + 1;
}

float read(int n, const float w[n])
{
    float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (int i = 0; i < n; i++)
        sum += w[i];
    return sum;
}

/* Each loop reads what other threads wrote in the last. */
void phases(int steps, int n, float a[n], float b[n])
{
    for (int step = 0; step < steps; step += 2) {
#pragma omp parallel for
        for (int i = 1; i < n - 1; i++)
            b[i] = (a[i - 1] + a[i + 1]) / 2;
#pragma omp parallel for
        for (int i = 1; i < n - 1; i++)
            a[i] = (b[i - 1] + b[i + 1]) / 2;
    }
}

enum { DEPENDENT, INDEPENDENT, DOUBLE, BRANCH, CACHED, UNCACHED, VECTOR, EXP, TWO_CYCLES };
enum { FAR = 1 << 26, ROW = 2048 };

static uint32_t shuffle(uint32_t v)
{
    v ^= v << 13;
    v ^= v >> 17;
    return v ^ v << 5;
}

/* `near` and `far` are cycles. `place` makes each walk of `far` go on from the last, and so miss the caches. */
uint32_t alone(int kind, int steps, uint32_t seed, const uint16_t near[1 << 16], const uint32_t far[FAR],
               uint32_t place[1], const float x[ROW], float y[ROW])
{
    uint32_t v = seed;
    float f = (float)seed;
    if (kind == DEPENDENT) {
        for (int i = 0; i < steps; i++)
            f = f * 0.999f + 1;
    } else if (kind == INDEPENDENT) {
        uint32_t a = v + 1, b = v + 2, c = v + 3;
        for (int i = 0; i < steps; i++) {
            v = (v ^ seed) + (v >> 3);
            a = (a + seed) ^ (a << 5);
            b = (b | seed) - (b >> 7);
            c = (c - seed) ^ (c >> 9);
        }
        v ^= a ^ b ^ c;
    } else if (kind == DOUBLE) {
        double d = seed;
        for (int i = 0; i < steps; i++)
            d = d * 0.999 + 1;
        f = (float)d;
    } else if (kind == BRANCH) {
        for (int i = 0; i < steps; i++)
            do
                v = shuffle(v);
            while (v & 1);
    } else if (kind == CACHED) {
        uint16_t at = 0;
        for (int i = 0; i < steps; i++)
            at = near[at];
        v = at;
    } else if (kind == UNCACHED) {
        v = place[0] + shuffle((uint32_t)steps);
        for (int i = 0; i < steps; i++)
            v = far[v % FAR];
        place[0] = v;
    } else if (kind == VECTOR) {
        for (int pass = 0; pass < steps / ROW; pass++)
#pragma omp simd
            for (int i = 0; i < ROW; i++)
                y[i] = y[i] * 0.5f + x[i];
    } else if (kind == EXP) {
        for (int i = 0; i < steps; i++)
            f = expf(-f);
    } else {
        for (int i = 0; i < steps; i++)
            v = (v ^ seed) + (uint32_t)steps;
    }
    return v + (uint32_t)f;
}

enum { FMA, PARALLEL_EXP, HASH };
enum { ITEM_STEPS = 64 };

float together(int kind, int steps, uint32_t seed)
{
    const int items = steps / ITEM_STEPS;
    float sum = 0;
    if (kind == FMA) {
#pragma omp parallel for reduction(+ : sum)
        for (int i = 0; i < items; i++) {
            float f = (float)i, g = 1.0f / (float)seed;
            for (int step = 0; step < ITEM_STEPS; step++)
                f = f * g + 1;
            sum += f;
        }
    } else if (kind == PARALLEL_EXP) {
#pragma omp parallel for reduction(+ : sum)
        for (int i = 0; i < items; i++) {
            float f = (float)(i & 7);
            for (int step = 0; step < ITEM_STEPS; step++)
                f = expf(-f);
            sum += f;
        }
    } else {
#pragma omp parallel for reduction(+ : sum)
        for (int i = 0; i < items; i++) {
            uint64_t h = (uint64_t)i + seed;
            for (int step = 0; step < ITEM_STEPS; step++)
                h = (h ^ h >> 29) * 0xbf58476d1ce4e5b9;
            sum += (float)(uint32_t)(h >> 56);
        }
    }
    return sum;
}

/* Never run: break-even sizes are predicted for it. */
void items(int64_t n, int steps, const float x[n], float y[n])
{
#pragma omp parallel for
    for (int64_t i = 0; i < n; i++) {
        float f = 1, g = x[i];
        for (int step = 0; step < steps; step++)
            f = f * g + 1;
        y[i] = f;
    }
}
