/* Seeded random values. */
#ifndef CLI_FILL_H
#define CLI_FILL_H

#include "array.h"

uint64_t random_next(uint64_t *state);
double random_unit(uint64_t *state); /* from 0 up to 1 */

/* Floats from -1 to 1, integers from 0 to 100, and bools. */
void fill_random(array *values, uint64_t *state);

/* Changes values all through the array, so slightly that a kernel has the same work to do. */
void fill_perturb(array *values, uint64_t *state);

#endif
