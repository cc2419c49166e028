/* The laws of scaling. */
#ifndef CLI_SPEEDUP_SCALING_H
#define CLI_SPEEDUP_SCALING_H

#include <stdbool.h>
#include <stddef.h>

typedef struct scaling_point {
    int threads;
    double us;
} scaling_point;

/* The time on p threads, over that on one, is serial + (1 - serial) / p + overhead (p - 1). */
typedef struct amdahl {
    double serial, overhead;
    double worst_error; /* relative, among the points */
} amdahl;

/* The points start at one thread. False if they leave the serial share open. */
bool amdahl_fit(const scaling_point *points, size_t count, amdahl *fit);
double amdahl_speedup(const amdahl *fit, double threads);

/* The most that any number of threads gives, and that number. Either may be infinite. */
double amdahl_ceiling(const amdahl *fit, double *threads);

/* The serial share that would explain this speed-up. */
double karp_flatt(double speedup, int threads);

/* The speed-up if the parallel work grows with the threads. */
double gustafson(double serial, int threads);

#endif
