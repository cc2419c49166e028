#include "scaling.h"

#include <math.h>

enum { SERIAL, PARALLEL, OVERHEAD, TERMS };

/* Each term's factor at a point, weighted so that errors are relative. */
static double factor(const scaling_point *points, size_t at, int term)
{
    const double threads = points[at].threads;
    return (term == SERIAL ? 1 : term == PARALLEL ? 1 / threads : threads - 1) * points[0].us / points[at].us;
}

/* Least squares with only the terms in `mask`. False if one comes out negative. */
static bool solve(const scaling_point *points, size_t count, unsigned mask, double *terms)
{
    double system[TERMS][TERMS + 1] = {0};
    for (int row = 0; row < TERMS; row++) {
        system[row][row] = !(mask >> row & 1);
        for (size_t i = 0; mask >> row & 1 && i < count; i++) {
            system[row][TERMS] += factor(points, i, row);
            for (int column = 0; column < TERMS; column++)
                system[row][column] += mask >> column & 1 ? factor(points, i, row) * factor(points, i, column) : 0;
        }
    }
    for (int pivot = 0; pivot < TERMS; pivot++)
        for (int row = 0; row < TERMS; row++) {
            const double multiple = row == pivot ? 0 : system[row][pivot] / system[pivot][pivot];
            for (int column = 0; column <= TERMS; column++)
                system[row][column] -= multiple * system[pivot][column];
        }
    bool possible = true;
    for (int row = 0; row < TERMS; row++) {
        terms[row] = system[row][TERMS] / system[row][row];
        possible &= terms[row] >= 0;
    }
    return possible;
}

bool amdahl_fit(const scaling_point *points, size_t count, amdahl *fit)
{
    /* Two points cannot tell overhead from serial work, and a slowdown needs overhead. */
    if (count < 2 || (count == 2 && points[1].us > points[0].us))
        return false;
    double least = INFINITY;
    for (unsigned mask = 1; mask < 1U << (count > 2 ? TERMS : OVERHEAD); mask++) {
        double terms[TERMS], squares = 0, worst = 0;
        if (mask == 1U << OVERHEAD || !solve(points, count, mask, terms))
            continue;
        for (size_t i = 0; i < count; i++) {
            double error = -1;
            for (int term = 0; term < TERMS; term++)
                error += terms[term] * factor(points, i, term);
            squares += error * error;
            worst = fmax(worst, fabs(error));
        }
        const double alone = terms[SERIAL] + terms[PARALLEL];
        if (squares < least - 1e-12) { /* a further term must earn its place */
            least = squares;
            *fit = (amdahl){terms[SERIAL] / alone, terms[OVERHEAD] / alone, worst};
        }
    }
    return isfinite(least);
}

double amdahl_speedup(const amdahl *fit, double threads)
{
    return 1 / (fit->serial + (1 - fit->serial) / threads + fit->overhead * (threads - 1));
}

double amdahl_ceiling(const amdahl *fit, double *threads)
{
    *threads = fit->overhead > 0 ? fmax(round(sqrt((1 - fit->serial) / fit->overhead)), 1) : INFINITY;
    return fit->overhead > 0 ? amdahl_speedup(fit, *threads) : fit->serial > 0 ? 1 / fit->serial : INFINITY;
}

double karp_flatt(double speedup, int threads)
{
    return (1 / speedup - 1.0 / threads) / (1 - 1.0 / threads);
}

double gustafson(double serial, int threads)
{
    return serial + (1 - serial) * threads;
}
