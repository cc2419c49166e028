/* A route's result against the reference's. */
#ifndef CLI_COMPARE_H
#define CLI_COMPARE_H

#include "array.h"

/* NULL if the arrays, which have one type and shape, agree; otherwise where they first differ. Integers must be equal.
 * A float may be off by `tolerance` times the sum of its own magnitude and the array's 90th-percentile magnitude. A
 * negative tolerance stands for 1e-4 in single precision and 1e-10 in double. */
const char *compare_arrays(const char *name, const array *wanted, const array *got, double tolerance);

void sort_doubles(double *values, size_t count);

/* The least of the sorted values that at least `fraction` of them do not exceed. */
double percentile(const double *sorted, size_t count, double fraction);

#endif
