/* What the parts of `hotloop bench` share, with each other and with `hotloop speedup`. */
#ifndef CLI_BENCH_H
#define CLI_BENCH_H

#include "job.h"

#include <jansson.h>

/* One route's kernel and figures. It is timed if it is neither declined nor at fault. */
typedef struct entrant {
    hl_route route;
    hl_baseline baseline;
    int threads;   /* in place of the options', if not 0 */
    job *own_task; /* NULL, or the contest's job with more of its arguments bound */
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
    entrant *entrants;
    size_t count;
    uint64_t random;
} bench;

static inline bool entrant_is_timed(const entrant *row)
{
    return !row->declined && !row->fault;
}

static inline const job *entrant_task(const bench *contest, const entrant *row)
{
    return row->own_task ? row->own_task : contest->task;
}

/* bench.c. bench_close follows bench_open, whether or not it succeeds. */
bool bench_open(job *task, size_t most_entrants, bench *contest);
void bench_close(bench *contest);

/* Opens, binds and prepares. The failure is recorded. */
bool bench_make_ready(const job *task, const entrant *row, bool reference, hl_kernel **kernel);

/* Prepares the route, and checks its first call against the reference. False if the whole contest cannot go on. */
bool bench_admit(bench *contest, entrant *row);

/* bench_timing.c */
double now_us(void);
void bench_progress(const char *text); /* on a terminal only; "" clears it */
void bench_restore(const bench *contest);
bool bench_renew(bench *contest, const entrant *row);
bool bench_call(const job *task, hl_kernel *kernel, double *elapsed_us);
bool bench_add_sample(entrant *row, double elapsed_us);

/* Adds at least one sample, or a fault. Unless the route is `warm`, untimed calls come first. */
bool bench_take_turn(bench *contest, entrant *row, double turn_us, bool warm);
bool bench_time(bench *contest);

/* Stops the route's spinning threads or resident kernel, so that they cannot disturb the next route. A route that is
 * out of the running is closed. */
bool bench_rest(entrant *row);

/* bench_report.c */
void bench_print(const bench *contest, FILE *out);
void bench_describe(const bench *contest, json_t *json);

#endif
