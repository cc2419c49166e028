/* What limits OpenMP's scaling. A traced build splits a call into serial code, forks and joins, imbalance and work.
 * If the work itself takes longer on all cores, two yardsticks test whether the clock or the memory explains that. */
#include "sources.h"

#include "compare.h"
#include "failure.h"
#include "json.h"
#include "text.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

extern const char speedup_probes_text[];

enum { MOST_CALLS = 1000, FEWEST_CALLS = 5, ATTEMPTS = 3, CHAIN_STEPS = 200000, MOST_LINES = 6 };
enum { FEWEST_STREAMED_BYTES = 64 << 10, MOST_STREAMED_BYTES = 1 << 30 };

static const double LEAST_CLOCK_DROP = 1.03;
static const double LEAST_SLOWDOWN = 1.05; /* of the work, or of the streaming yardstick, on all cores */

/* A kernel is held back by memory if merely streaming its bytes takes this much of its time. Far more than all of it
 * means that it does not touch them all. */
static const double LEAST_STREAM_SHARE = 0.6, MOST_STREAM_SHARE = 2.5;

static const double MOST_WAITING = 0.15; /* of the time, by all threads together */

/* For how long this process's live threads have been ready to run, but without a core. */
static double queued_us(void)
{
    glob_t found = {0};
    double sum = 0, ns;
    glob("/proc/self/task/*/schedstat", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        sum += file && fscanf(file, "%*f %lf", &ns) == 1 ? ns / 1e3 : 0;
        if (file)
            fclose(file);
    }
    globfree(&found);
    return sum;
}

crowding crowding_start(void)
{
    return (crowding){now_us(), queued_us()};
}

bool was_crowded(crowding since)
{
    return queued_us() - since.queued_us > MOST_WAITING * (now_us() - since.start_us);
}

typedef enum figure { OUTSIDE, FORK_JOIN, UNEVEN, WORK, REGIONS, FIGURES } figure;

/* A traced kernel, and how to call it. */
typedef struct subject {
    hl_kernel *kernel;
    bool (*call)(const struct subject *self, double *elapsed_us);
    bench *contest;
    const entrant *row;
    const hl_arg *args; /* of a yardstick, which has three */
    size_t renewed_bytes;
} subject;

static bool call_entrant(const subject *self, double *elapsed_us)
{
    return bench_renew(self->contest, self->row) && bench_call(self->contest->task, self->kernel, elapsed_us);
}

static bool call_yardstick(const subject *self, double *elapsed_us)
{
    if (self->renewed_bytes) /* as the kernel's inputs are */
        memset(self->args[1].data, 0x3F, self->renewed_bytes);
    *elapsed_us = 0;
    return succeeded(hl_kernel_call(self->kernel, self->args, 3, NULL));
}

static bool sample(const subject *self, double budget_us, double (*values)[MOST_CALLS], size_t *count)
{
    const double end = now_us() + budget_us;
    for (*count = 0; *count < MOST_CALLS && (*count < FEWEST_CALLS || now_us() < end); ++*count) {
        double elapsed_us;
        if (!self->call(self, &elapsed_us))
            return false;
        const hl_team_time team = hl_kernel_team_time(self->kernel);
        values[OUTSIDE][*count] = elapsed_us - team.inside_us;
        values[FORK_JOIN][*count] = team.inside_us - team.busiest_us;
        values[UNEVEN][*count] = team.busiest_us - team.mean_us;
        values[WORK][*count] = team.mean_us;
        values[REGIONS][*count] = (double)team.regions;
    }
    return true;
}

/* Each figure at that fraction of its sorted values. The first call is not counted. */
static bool trace(const subject *self, double budget_us, double fraction, double *figures)
{
    double(*values)[MOST_CALLS] = kept_allocate(FIGURES, sizeof *values), elapsed_us;
    size_t count = 0;
    if (!self->call(self, &elapsed_us))
        return false;
    /* Waiting for a core would pass for the cost of forking, or for imbalance. */
    bool crowded = true;
    for (int attempt = 0; crowded && attempt < ATTEMPTS; attempt++) {
        const crowding since = crowding_start();
        if (!sample(self, budget_us, values, &count))
            return false;
        crowded = was_crowded(since);
    }
    if (crowded)
        return FAIL(STATUS_FAILED, "other processes kept the threads waiting for cores; try again on an idle machine");
    for (figure which = 0; which < FIGURES; which++) {
        sort_doubles(values[which], count);
        figures[which] = fmax(percentile(values[which], count, fraction), 0);
    }
    return succeeded(hl_kernel_rest(self->kernel));
}

static bool open_yardstick(const char *function, int threads, hl_kernel **kernel)
{
    const hl_options library = {
        .function = function, .route = HL_ROUTE_THREADS, .threads = threads, .baseline = HL_BASELINE_TRACED};
    return succeeded(hl_kernel_open_source("probes.c", speedup_probes_text, &library, kernel));
}

/* A thread's mean time at work. */
static bool time_yardstick(const char *function, int threads, subject self, double budget_us, double fraction,
                           double *us)
{
    double figures[FIGURES] = {0};
    self.call = call_yardstick;
    const bool ok = open_yardstick(function, threads, &self.kernel) && trace(&self, budget_us, fraction, figures);
    hl_kernel_close(self.kernel);
    *us = figures[WORK];
    return ok;
}

const char *compiler_version(void)
{
    char text[128] = {0};
    hl_kernel *kernel = NULL;
    const hl_arg into = hl_array(HL_U8, text, sizeof text);
    const bool ok = open_yardstick("version", 1, &kernel) && succeeded(hl_kernel_call(kernel, &into, 1, NULL));
    hl_kernel_close(kernel);
    return ok ? text_format("%.127s", text) : "not known";
}

/* How much longer a step takes with every core busy. The quicker calls are those that nothing else interrupted. */
static bool measure_clock(int threads, double budget_us, double *slowdown)
{
    uint64_t *out = kept_allocate((size_t)threads, sizeof *out);
    double us[2];
    for (int all = 0; all < 2; all++) {
        const int team = all ? threads : 1;
        const hl_arg args[] = {hl_int(team), hl_int(CHAIN_STEPS), hl_array(HL_U64, out, (size_t)team)};
        if (!time_yardstick("chain", team, (subject){.args = args}, budget_us / 2, 0.25, &us[all]))
            return false;
    }
    *slowdown = us[1] / us[0];
    return true;
}

/* The time to stream that many bytes, half in and half out: on one thread, and on all. */
static bool measure_stream(size_t bytes, int threads, double budget_us, double *us)
{
    const size_t count = (bytes < MOST_STREAMED_BYTES ? bytes : MOST_STREAMED_BYTES) / 2 / sizeof(float);
    float *x = malloc(2 * count * sizeof *x);
    if (!x)
        return FAIL(STATUS_FAILED, "out of memory for measuring the memory's speed");
    const hl_arg args[] = {hl_uint(count), hl_array(HL_F32, x, count), hl_array(HL_F32, x + count, count)};
    const subject self = {.args = args, .renewed_bytes = count * sizeof *x};
    bool ok = true;
    for (int all = 0; ok && all < 2; all++) {
        ok = time_yardstick("stream", all ? threads : 1, self, budget_us / 2, 0.5, &us[all]);
        us[all] *= (double)bytes / (double)(2 * self.renewed_bytes);
    }
    free(x);
    return ok;
}

static size_t bytes_touched(const job *task)
{
    size_t bytes = 0;
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (arg->values.data && (argument_is_read(arg) || argument_is_written(arg)))
            bytes += array_bytes(&arg->values);
    return bytes;
}

/* Shares out the time by which the work itself has grown. */
static bool explain_slower_work(const job *task, double budget_us, breakdown *parts)
{
    const double shared_us = parts->us[CAUSE_WORK], work_us = shared_us + parts->us[CAUSE_UNKNOWN];
    double slowdown, stream_us[2];
    parts->evidence[CAUSE_UNKNOWN] =
        text_format("the same work takes %.2f times as long on all cores, which neither the clock nor streaming its "
                    "arrays once explains",
                    work_us / shared_us);
    if (work_us < LEAST_SLOWDOWN * shared_us)
        return true;
    if (!measure_clock(parts->threads, budget_us / 2, &slowdown))
        return false;
    const size_t bytes = bytes_touched(task);
    if (bytes >= FEWEST_STREAMED_BYTES) {
        if (!measure_stream(bytes, parts->threads, budget_us / 2, stream_us))
            return false;
        const double share = stream_us[1] / work_us, gain = stream_us[0] / stream_us[1];
        if (share >= LEAST_STREAM_SHARE && share <= MOST_STREAM_SHARE &&
            gain * LEAST_SLOWDOWN * fmax(slowdown, 1) < parts->threads) {
            parts->us[CAUSE_MEMORY] = parts->us[CAUSE_UNKNOWN];
            parts->us[CAUSE_UNKNOWN] = 0;
            parts->evidence[CAUSE_MEMORY] = text_format(
                "it moves %s at %.3g GB/s; a bare copy reaches %.3g on all cores, and %.3g on one", text_bytes(bytes),
                (double)bytes / work_us / 1e3, (double)bytes / stream_us[1] / 1e3, (double)bytes / stream_us[0] / 1e3);
            return true;
        }
    }
    if (slowdown >= LEAST_CLOCK_DROP) {
        parts->us[CAUSE_CLOCK] = fmin(shared_us * (slowdown - 1), parts->us[CAUSE_UNKNOWN]);
        parts->us[CAUSE_UNKNOWN] -= parts->us[CAUSE_CLOCK];
        parts->evidence[CAUSE_CLOCK] = text_format(
            "a chain of dependent steps takes %.0f%% longer when every core runs one", 100 * (slowdown - 1));
    }
    return true;
}

static bool is_parallel(const hl_loop_report *loop)
{
    return strncmp(loop->runs, "parallel", strlen("parallel")) == 0;
}

/* The outermost loops that neither are parallel, nor hold a parallel loop, nor lie in one. */
static const char *serial_lines(const hl_loop_report *loops, size_t count)
{
    const char *lines = "";
    int listed = 0;
    for (size_t i = 0, end; i < count; i = end) {
        bool holds_parallel = false;
        for (end = i + 1; end < count && loops[end].depth > loops[i].depth; end++)
            holds_parallel |= is_parallel(&loops[end]);
        if (is_parallel(&loops[i]))
            continue;
        const char *place = text_format("%s:%d", loops[i].file, loops[i].line);
        if (holds_parallel)
            end = i + 1;
        else if (!strstr(text_format("%s,", lines), text_format("%s,", place)) && listed++ < MOST_LINES)
            lines = text_join(lines, ", ", place);
    }
    if (!listed)
        return "the code outside the parallel regions, and the call itself";
    return text_printable(
        text_format("the loop%s at %s%s", listed > 1 ? "s" : "", lines, listed > MOST_LINES ? " and more" : ""));
}

bool measure_breakdown(bench *contest, entrant *alone, entrant *team, const hl_kernel *analysed, double budget_us,
                       breakdown *parts)
{
    double one[FIGURES], all[FIGURES];
    if (!trace(&(subject){alone->kernel, call_entrant, contest, alone}, budget_us / 4, 0.5, one) ||
        !trace(&(subject){team->kernel, call_entrant, contest, team}, budget_us / 4, 0.5, all))
        return false;
    size_t count;
    const hl_loop_report *loops = hl_kernel_loops(analysed, &count);
    bool expects_regions = !analysed || contest->task->function->fallback;
    for (size_t i = 0; i < count; i++)
        expects_regions |= is_parallel(&loops[i]);
    if (!all[REGIONS] && expects_regions)
        return FAIL(STATUS_FAILED, "no parallel region was seen to run; tracing needs gcc's OpenMP");

    const double shared_us = fmin(one[WORK] / team->threads, all[WORK]);
    *parts = (breakdown){.threads = team->threads,
                         .us = {[CAUSE_WORK] = shared_us,
                                [CAUSE_SERIAL] = all[OUTSIDE],
                                [CAUSE_FORK_JOIN] = all[FORK_JOIN],
                                [CAUSE_IMBALANCE] = all[UNEVEN],
                                [CAUSE_UNKNOWN] = all[WORK] - shared_us}};
    parts->evidence[CAUSE_SERIAL] = serial_lines(loops, count);
    if (!(shared_us > 0))
        return true;
    parts->evidence[CAUSE_FORK_JOIN] =
        text_format("starting and waiting for the threads of %.0f parallel region%s, whose work takes %s on one core",
                    all[REGIONS], all[REGIONS] == 1 ? "" : "s", text_duration(one[WORK]));
    parts->evidence[CAUSE_IMBALANCE] =
        text_format("the busiest thread works %.2f times as long as the mean", 1 + all[UNEVEN] / all[WORK]);
    return explain_slower_work(contest->task, budget_us / 2, parts);
}
