/* Loops of every shape. Each ends after `trips` rounds, which may be more than any machine has time for. */
#include <stdlib.h>

typedef unsigned long long count;

static unsigned churn(unsigned value, count trips)
{
    for (count t = 0; t < trips; t++)
        value = value * 1664525 + 1013904223;
    return value;
}

/* Never run: it gives a large call enough work for a grid of several blocks. */
static void weigh(int shape, int n, unsigned y[n])
{
    if (shape < 0)
        #pragma omp parallel for
        for (int i = 0; i < n; i++)
            y[i] = churn(y[i], 5000);
}

unsigned shapes(int shape, count trips, int n, const unsigned x[n], unsigned y[n])
{
    unsigned total = 0;
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = churn(x[i], shape == 0 && i == n / 3 ? trips : 2);
    weigh(shape, n, y);

    if (shape == 1) /* in every thread at once */
        total = churn(x[0], trips);
    if (shape == 2) /* in one, for all */
        for (count t = 0; t != trips; t++)
            y[t % 7] += y[(t + 3) % 7];
    if (shape == 3) /* around barriers */
        for (count t = 0; t != trips; t++) {
            #pragma omp parallel for reduction(+:total)
            for (int i = 0; i < 64; i++)
                total += x[i] + t;
        }
    if (shape == 4) /* around a parallel loop that needs none */
        for (count t = 0; t != trips; t++) {
            #pragma omp parallel for
            for (int i = 0; i < 64; i++)
                if (churn(x[i], t % 4) == 12345)
                    abort();
        }
    if (shape == 5) /* the parallel loop itself */
        #pragma omp parallel for reduction(+:total)
        for (count t = 0; t < trips; t++)
            total += t * t;
    if (shape == 6) /* around a loop that lanes share */
        #pragma omp parallel for
        for (int i = 0; i < 4; i++)
            for (count t = 0; t != (i == 1 ? trips : 1); t++) {
                unsigned sum = y[i];
                #pragma omp simd reduction(+:sum)
                for (int k = 0; k < 64; k++)
                    sum += x[k] * t;
                y[i] = sum;
            }
    if (shape == 7) /* the loop that lanes share */
        #pragma omp parallel for
        for (int i = 0; i < 2; i++) {
            unsigned sum = 0;
            #pragma omp simd reduction(+:sum)
            for (count t = 0; t < trips; t++)
                sum += t * t + i;
            y[i] = sum;
        }
    if (shape == 8) /* a serial loop that would suit a warp */
        for (count t = 0; t < trips; t++)
            total += t * t ^ x[1];
    if (shape == 9) /* an index that wraps before it reaches its limit */
        for (unsigned char i = 0; i < (trips < 200 ? (int)trips : 300); i++)
            total = total * 3 + i;
    return total;
}

/* Others wait for the lock. */
unsigned locks(int shape, count trips, int n, const unsigned x[n], unsigned y[n])
{
    unsigned total = shape;
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        y[i] = x[i];
        #pragma omp critical
        total += churn(x[i], trips);
    }
    return total;
}

unsigned waits(int shape, count trips, int n, const unsigned x[n], unsigned y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = churn(x[i], 8);
    weigh(shape, n, y);

    if (shape == 0) /* while others wait at a barrier */
        #pragma omp parallel
        {
            #pragma omp single
            y[0] = churn(x[0], trips);
            #pragma omp for
            for (int i = 1; i < 64; i++)
                y[i] += y[0];
        }
    if (shape == 1) /* in a region, around its barriers */
        #pragma omp parallel
        for (count t = 0; t != trips; t++) {
            #pragma omp for
            for (int i = 0; i < 64; i++)
                y[i] += t;
        }
    return y[1];
}

/* On a grid, its small arrays pass between the blocks without a barrier. */
unsigned layers(int shape, count trips, int n, const unsigned x[n], unsigned y[n])
{
    unsigned now[256], next[256];
    #pragma omp parallel for
    for (int i = 0; i < 256; i++)
        now[i] = x[i % 64] + shape;
    for (count t = 0; t != trips; t++) {
        #pragma omp parallel for
        for (int r = 0; r < 256; r++) {
            unsigned sum = 0;
            #pragma omp simd reduction(+:sum)
            for (int c = 0; c < 256; c++)
                sum += now[c] * ((r * c ^ c >> 2) + (r | c) * (r + 3));
            next[r] = sum;
        }
        #pragma omp parallel for
        for (int i = 0; i < 256; i++)
            now[i] = next[i] >> 1;
    }
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = now[i % 256];
    return now[0];
}

unsigned chunks(int shape, count trips, int n, const unsigned x[n], unsigned y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = churn(x[i], i == n / 2 ? trips : 1);
    return shape;
}

static unsigned recurse(count trips)
{
    return trips < 2 ? 1 : recurse(trips > 90 ? 89 : trips - 1) * 3 + recurse(trips > 90 ? 88 : trips - 2);
}

/* Recursion makes these two run from the original file. */
unsigned original(int shape, count trips, int n, const unsigned x[n], unsigned y[n])
{
    unsigned total = recurse(shape == 0 ? trips : 3), all = 0;
    #pragma omp parallel for reduction(+:total) reduction(|:all)
    for (int i = 0; i < n; i++) {
        y[i] = churn(x[i], shape == 1 && i == n - 1 ? trips : 1);
        total += y[i];
        all |= y[i];
    }
    count t = 0;
again:
    total = total * 5 + 1;
    if (shape == 2 && ++t != trips)
        goto again;
    return total + all;
}

unsigned original_waits(int shape, count trips, int n, const unsigned x[n], unsigned y[n])
{
    return recurse(2) + waits(shape, trips, n, x, y);
}
