#include "statistics.h"

#include "compare.h"
#include "text.h"

#include <math.h>

/* P(|t| < sqrt(degrees) tan(angle)). In that angle the density is a power of the cosine, which Simpson's rule suits. */
static double student_within(double angle, double degrees)
{
    enum { STEPS = 400 };
    double sum = 0;
    for (int i = 0; i <= STEPS; i++)
        sum += (i == 0 || i == STEPS ? 1 : 2 + i % 2 * 2) * pow(cos(angle * i / STEPS), degrees - 1);
    return sum * angle / STEPS / 3 * 2 * exp(lgamma((degrees + 1) / 2) - lgamma(degrees / 2)) / sqrt(M_PI);
}

double student_95(double degrees)
{
    double low = 1.9, high = 12.8; /* it lies between these from one degree up */
    while (high - low > 1e-7) {
        const double middle = (low + high) / 2;
        *(student_within(atan(middle / sqrt(degrees)), degrees) < 0.95 ? &low : &high) = middle;
    }
    return low;
}

typedef struct trimmed {
    double mean, variance; /* of the mean */
    double degrees;
} trimmed;

static trimmed trim(const double *times, size_t count)
{
    double *logs = kept_allocate(count, sizeof *logs);
    for (size_t i = 0; i < count; i++)
        logs[i] = log(times[i]);
    sort_doubles(logs, count);
    const size_t cut = count / 5, kept = count - 2 * cut;
    double sum = 0, clamped_sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += i >= cut && i < cut + kept ? logs[i] : 0;
        logs[i] = fmin(fmax(logs[i], logs[cut]), logs[cut + kept - 1]);
        clamped_sum += logs[i];
    }
    for (size_t i = 0; i < count; i++)
        squares += pow(logs[i] - clamped_sum / (double)count, 2);
    const double size = (double)kept;
    return (trimmed){sum / size, kept > 1 ? squares / (size * (size - 1)) : 0, size - 1};
}

static estimate around(trimmed logarithm)
{
    if (logarithm.degrees < 1)
        return (estimate){exp(logarithm.mean)};
    /* Never quite nothing, or rounding would tell equal timings apart. */
    const double margin = fmax(student_95(logarithm.degrees) * sqrt(logarithm.variance), 1e-12);
    return (estimate){exp(logarithm.mean), exp(logarithm.mean - margin), exp(logarithm.mean + margin)};
}

estimate typical_time(const double *times, size_t count)
{
    return around(trim(times, count));
}

estimate speedup_of(const double *baseline, size_t baseline_count, const double *times, size_t count)
{
    const trimmed a = trim(baseline, baseline_count), b = trim(times, count);
    trimmed difference = {a.mean - b.mean, a.variance + b.variance, fmin(a.degrees, b.degrees)};
    if (difference.degrees >= 1 && difference.variance > 0)
        difference.degrees =
            fmax(pow(difference.variance, 2) / (pow(a.variance, 2) / a.degrees + pow(b.variance, 2) / b.degrees), 1);
    return around(difference);
}

verdict verdict_of(estimate speedup)
{
    return !speedup.high ? NO_INTERVAL : speedup.low > 1 ? FASTER : speedup.high < 1 ? SLOWER : NO_DIFFERENCE;
}
