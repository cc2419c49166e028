/* What the parts of `hotloop bench` share. */
#ifndef CLI_BENCH_H
#define CLI_BENCH_H

#include "job.h"

#include <jansson.h>

/* One route's kernel and figures. It is timed if it is neither declined nor at fault. */
typedef struct entrant {
    hl_route route;
    hl_kernel *kernel;
    const char *declined, *fault;
    double prepare_us, first_call_us;
    hl_traffic traffic; /* of the last timed call */
    double spent_us;    /* of its time allowance */
    double *samples;    /* in microseconds; sorted once timing ends */
    size_t count, capacity;
} entrant;

typedef struct bench {
    job *task;
    array *originals; /* for each unbound array, what it held before any call */
    array *expected;  /* for each written array and then the returned value, what the reference gave */
    bool has_expected;
    entrant entrants[HL_ROUTE_COUNT];
    size_t count;
    uint64_t random;
} bench;

static inline bool entrant_is_timed(const entrant *row)
{
    return !row->declined && !row->fault;
}

/* bench_timing.c */
double now_us(void);
void bench_progress(const char *text); /* on a terminal only; "" clears it */
void bench_restore(const bench *contest);
bool bench_call(const bench *contest, hl_kernel *kernel, double *elapsed_us);
bool bench_time(bench *contest);

/* Stops the route's spinning threads or resident kernel, so that they cannot disturb the next route. A route that is
 * out of the running is closed. */
bool bench_rest(entrant *row);

/* bench_report.c */
void bench_print(const bench *contest, FILE *out);
void bench_describe(const bench *contest, json_t *json);

#endif
