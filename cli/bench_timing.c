/* The timed calls of `hotloop bench`. Routes take turns, so that a drift in the machine's speed reaches them all. */
#include "bench.h"

#include "compare.h"
#include "failure.h"
#include "fill.h"
#include "table.h"
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 4, FEWEST_SAMPLES = 3 };

static const double WARM_UP_SHARE = 0.1;  /* of each turn */
static const double LONGEST_PAUSE_US = 2; /* longer than a GPU takes to poll the host once */
static const double WAKE_EARLY_US = 100;  /* a sleep may overrun by about this much */
static const double GAP_US = 5e3;         /* between two routes */

/* From the first reading, so that a double keeps every nanosecond. */
double now_us(void)
{
    static time_t epoch = -1;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (epoch < 0)
        epoch = now.tv_sec;
    return (double)(now.tv_sec - epoch) * 1e6 + (double)now.tv_nsec * 1e-3;
}

static void wait_until(double deadline_us)
{
    for (double left; (left = deadline_us - now_us()) > 0;)
        if (left > 2 * WAKE_EARLY_US)
            nanosleep(&(struct timespec){.tv_nsec = (long)(fmin(left - WAKE_EARLY_US, 5e5) * 1e3)}, NULL);
}

void bench_progress(const char *text)
{
    if (is_terminal(stderr))
        fprintf(stderr, "\r\033[K%s", text);
}

bool bench_rest(entrant *row)
{
    if (row->kernel && !entrant_is_timed(row)) {
        hl_kernel_close(row->kernel);
        row->kernel = NULL;
    }
    if (row->kernel && !succeeded(hl_kernel_rest(row->kernel)))
        return false;
    wait_until(now_us() + GAP_US);
    return true;
}

void bench_restore(const bench *contest)
{
    for (size_t i = 0; i < contest->task->count; i++) {
        const array *original = &contest->originals[i];
        if (original->data)
            memcpy(contest->task->arguments[i].values.data, original->data, array_bytes(original));
    }
}

/* Writes every input afresh, as a real caller would have just done, so that no route finds it cached from before. */
bool bench_renew(bench *contest, const entrant *row)
{
    for (size_t i = 0; i < contest->task->count; i++) {
        argument *arg = &contest->task->arguments[i];
        const array *original = &contest->originals[i];
        const bool bound = entrant_task(contest, row)->arguments[i].bound;
        if (!original->data || !argument_is_read(arg) || (bound && !argument_is_written(arg)))
            continue;
        memcpy(arg->values.data, original->data, array_bytes(original));
        if (!arg->param.steers)
            fill_perturb(&arg->values, &contest->random);
        if (bound && !succeeded(hl_kernel_bind(row->kernel, arg->param.name, argument_view(arg, 0))))
            return false;
    }
    return true;
}

bool bench_call(const job *task, hl_kernel *kernel, double *elapsed_us)
{
    double start = now_us();
    hl_status status = hl_kernel_call(kernel, task->args, task->arg_count, task->result.data);
    *elapsed_us = now_us() - start;
    return succeeded(status);
}

bool bench_add_sample(entrant *row, double elapsed_us)
{
    if (row->count == row->capacity) {
        size_t capacity = 2 * row->capacity + 4096;
        double *samples = realloc(row->samples, capacity * sizeof *samples);
        if (!samples)
            return FAIL(STATUS_FAILED, "out of memory for the timings");
        row->samples = samples;
        row->capacity = capacity;
    }
    row->samples[row->count++] = elapsed_us;
    return true;
}

bool bench_take_turn(bench *contest, entrant *row, double turn_us, bool warm)
{
    const double rate_hz = contest->task->options->rate_hz, period_us = rate_hz > 0 ? 1e6 / rate_hz : 0;
    double start = now_us(), due = start, elapsed_us;
    for (size_t before = row->count; row->count == before || fmax(now_us(), due) < start + turn_us;) {
        const bool renewed = bench_renew(contest, row);
        due = fmax(due, now_us());
        wait_until(due + random_unit(&contest->random) * LONGEST_PAUSE_US);
        due += period_us;
        if (!renewed || !bench_call(entrant_task(contest, row), row->kernel, &elapsed_us)) {
            row->fault = failure_message();
            break;
        }
        if (warm && !bench_add_sample(row, elapsed_us))
            return false;
        warm = warm || fmax(now_us(), due) >= start + turn_us * WARM_UP_SHARE;
    }
    row->traffic = hl_kernel_traffic(row->kernel);
    row->spent_us += now_us() - start;
    return bench_rest(row);
}

/* Calls until the route has used its allowance up to this round. */
static bool take_turn(bench *contest, entrant *row, int round)
{
    double allowance_us = contest->task->options->seconds * 1e6;
    double turn_us = allowance_us * (round + 1) / ROUNDS - row->spent_us;
    bool is_short = row->count < (row->first_call_us > allowance_us ? 1 : FEWEST_SAMPLES);
    if (turn_us <= 0 && !is_short)
        return true;
    /* A call that fills a turn on its own hides the cost of waking, and cannot be spared to warm up. */
    return bench_take_turn(contest, row, turn_us, row->first_call_us > allowance_us / ROUNDS);
}

bool bench_time(bench *contest)
{
    entrant *end = contest->entrants + contest->count;
    for (int round = 0; round < ROUNDS; round++)
        for (entrant *row = contest->entrants; row < end; row++) {
            if (!entrant_is_timed(row))
                continue;
            bench_progress(text_format("round %d of %d: timing %s", round + 1, ROUNDS, hl_route_name(row->route)));
            if (!take_turn(contest, row, round))
                return false;
        }
    for (entrant *row = contest->entrants; row < end; row++)
        if (entrant_is_timed(row))
            sort_doubles(row->samples, row->count);
    return true;
}
