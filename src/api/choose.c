/* `auto` times every route that could win, and keeps the fastest. */
#include "api/choose.h"

#include "api/routes.h"
#include "api/trial.h"
#include "api/tune.h"

#include <string.h>

/* No GPU answers in less than this, so starting its driver would be wasted. */
#define GPU_FLOOR_US 3.0

/* A later route takes more of the machine, and has to be this much faster to be worth it. */
#define WORTHWHILE 0.95

/* Below this, overlap has too little to hide. */
enum { FEWEST_STREAMED_BYTES = 512 << 10 };

static hl_status start(hl_kernel *kernel, const hl_variant *variant, hl_route route, hl_runner *runner)
{
    const hl_status status = hl_runner_start(kernel, variant, route, runner);
    if (status == HL_OK)
        hl_report_set(&kernel->reports[route].shape, runner->row->shape(runner->instance));
    else
        hl_report_set(&kernel->reports[route].declined, hl_last_error());
    return status;
}

static bool is_parallel(const hl_kernel *kernel, const hl_variant *variant)
{
    if (variant->program)
        return variant->program->parallel;
    if (kernel->source->options.reference)
        return false;
    static const char directive[] = "#pragma omp ";
    for (const char *at = kernel->source->text.data; (at = strstr(at, directive)); at++)
        if (memmem(at, strcspn(at, "\n"), "parallel", strlen("parallel")))
            return true;
    return kernel->source->inputs != NULL;
}

static bool can_be_timed(const hl_kernel *kernel, const hl_variant *variant)
{
    for (int i = 0; i < kernel->unbound_array_count; i++) {
        const int slot = kernel->arrays[i];
        if (variant->lengths[slot].guessed && kernel->given[slot].data)
            return false;
    }
    return !kernel->source->function.has_effects;
}

static bool expects_larger(const hl_kernel *kernel)
{
    for (int i = 0; kernel->has_largest && i < kernel->unbound_count; i++) {
        const int slot = kernel->unbound[i];
        const hl_value *largest = &kernel->operands[slot].largest, *sample = &kernel->given[slot];
        if (kernel->params[slot].in_memory ? largest->bytes > sample->bytes : largest->bits != sample->bits)
            return true;
    }
    return false;
}

static uint64_t streamed_bytes(const hl_variant *variant)
{
    const hl_chunking *chunking = &variant->program->chunking;
    uint64_t bytes = 0;
    for (int i = 0; i < chunking->stream_count; i++)
        bytes += variant->sample[chunking->streams[i].slot].bytes;
    return bytes;
}

static const char *why_not_try(const hl_kernel *kernel, const hl_variant *variant, hl_route route, double best_us)
{
    if (route == HL_ROUTE_SERIAL || (!variant->program && !hl_route_is_cpu(route)))
        return NULL;
    if (!is_parallel(kernel, variant))
        return "not tried: no loop runs in parallel";
    if (hl_route_is_cpu(route))
        return NULL;
    if (route == HL_ROUTE_PIPELINE || route == HL_ROUTE_PACKED) {
        if (variant->program->chunking.declined)
            return variant->program->chunking.declined;
        if (streamed_bytes(variant) < FEWEST_STREAMED_BYTES)
            return "not tried: the loop's arrays are under 512 KiB";
    }
    if (best_us == 0)
        return "not tried: the sample call could not be timed";
    return best_us < GPU_FLOOR_US ? "not tried: the CPU answers in under 3 microseconds, which no GPU can" : NULL;
}

static bool wins(const hl_kernel *kernel, hl_route route, double best_us)
{
    const hl_route_report *report = &kernel->reports[route], *serial = &kernel->reports[HL_ROUTE_SERIAL];
    const double us = report->median_us;
    if (route == HL_ROUTE_THREADS) {
        /* With a team of one it is `serial` and a few nanoseconds, which is cheap where larger calls are to come. */
        if (report->shape && serial->shape && strcmp(report->shape, serial->shape) == 0)
            return expects_larger(kernel);
        if (us == 0 || best_us == 0)
            return true;
    }
    return us > 0 && us < best_us * WORTHWHILE;
}

/* `trial` is NULL where nothing may be run. A route that fails is only ruled out, unless it is the first. */
static hl_status compare_routes(hl_kernel *kernel, hl_variant *variant, hl_trial *trial)
{
    hl_runner *best = &variant->runner;
    double best_us = 0;
    for (hl_route route = HL_ROUTE_SERIAL; route <= HL_ROUTE_PACKED; route++) {
        hl_route_report *report = &kernel->reports[route];
        hl_report_set(&report->declined, why_not_try(kernel, variant, route, best_us));
        if (report->declined)
            continue;
        hl_runner runner = {0};
        hl_status status = start(kernel, variant, route, &runner);
        if (status == HL_OK && trial)
            status = hl_trial_time(trial, &runner, (hl_trial_goal){.rate_hz = kernel->rate_hz}, &report->median_us);
        if (status != HL_OK) {
            hl_report_set(&report->declined, hl_last_error());
            hl_runner_stop(&runner);
            if (!best->instance)
                return status;
        } else if (!best->instance || wins(kernel, route, best_us)) {
            hl_runner_stop(best);
            *best = runner;
            best_us = report->median_us;
            hl_runner_rest(best);
            kernel->cpu_route = hl_route_is_cpu(route) ? route : kernel->cpu_route;
        } else {
            hl_runner_rest(&runner);
            hl_runner_stop(&runner);
        }
    }
    return HL_OK;
}

hl_status hl_choose_route(hl_kernel *kernel, hl_variant *variant)
{
    hl_reports_clear(kernel);
    const hl_options *options = &kernel->source->options;
    if (options->route != HL_ROUTE_AUTO) {
        HL_TRY(start(kernel, variant, options->route, &variant->runner));
        return can_be_timed(kernel, variant) ? hl_runner_tune(kernel, variant, &variant->runner) : HL_OK;
    }
    if (options->reference || !can_be_timed(kernel, variant)) {
        if (kernel->former_route != HL_ROUTE_AUTO &&
            start(kernel, variant, kernel->former_route, &variant->runner) == HL_OK)
            return HL_OK;
        return compare_routes(kernel, variant, NULL);
    }

    hl_trial *trial = hl_trial_create(kernel, variant, kernel->values);
    hl_status status = compare_routes(kernel, variant, trial);
    hl_trial_free(trial);
    if (status == HL_OK)
        status = hl_runner_tune(kernel, variant, &variant->runner);
    if (status == HL_OK && !variant->program) {
        /* The copy that was timed may have changed its globals. */
        const hl_route route = variant->runner.route;
        hl_runner_stop(&variant->runner);
        status = start(kernel, variant, route, &variant->runner);
    }
    return status;
}
