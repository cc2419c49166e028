/* Typical times and their ratios, with 95% intervals. Everything is worked out on logarithms, since disturbances
 * multiply a time, and with a fifth of the timings trimmed from each end, since some disturbances are large. */
#ifndef CLI_SPEEDUP_STATISTICS_H
#define CLI_SPEEDUP_STATISTICS_H

#include <stddef.h>

typedef struct estimate {
    double value;
    double low, high; /* 0 without at least two timings on each side */
} estimate;

typedef enum verdict { NO_INTERVAL, NO_DIFFERENCE, FASTER, SLOWER } verdict;

/* The point that Student's t passes, on either side, one time in 20. */
double student_95(double degrees);

estimate typical_time(const double *times, size_t count);

/* The baseline's typical time over the other's, by Yuen's test. */
estimate speedup_of(const double *baseline, size_t baseline_count, const double *times, size_t count);
verdict verdict_of(estimate speedup);

#endif
