/* `auto`: has the planner survey the routes, or recalls what it found, and starts a runner for each band of sizes. */
#include "api/choose.h"

#include "api/layout.h"
#include "api/machine.h"
#include "api/recall.h"
#include "api/trial.h"
#include "api/tune.h"
#include "base/clock.h"
#include "base/memory.h"
#include "pool/cores.h"
#include "pool/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_SECONDS 2.0

typedef struct chooser {
    hl_kernel *kernel;
    hl_variant *variant;
    int64_t began;
    hl_sizes *sizes;
    hl_value *pair; /* scratch, for hl_runner_start() */
    hl_findings findings;

    hl_runner on_cpu[HL_ROUTE_COUNT]; /* one serves every rung */
    hl_trial *trial;
    int trial_rung;
    bool passing_failure; /* which the next start may not meet */
} chooser;

static hl_status note_start(hl_kernel *kernel, hl_route route, hl_status status, const hl_runner *runner)
{
    if (status == HL_OK)
        hl_report_set(&kernel->reports[route].shape, runner->row->shape(runner->instance));
    else
        hl_report_set(&kernel->reports[route].declined, hl_last_error());
    return status;
}

static hl_status start_alone(hl_kernel *kernel, hl_variant *variant, hl_route route)
{
    return note_start(kernel, route, hl_variant_start(kernel, variant, route), &variant->runner);
}

/* What a route's code is made for. A CPU route has one for all sizes: the sample's, unless that has no use for it. */
static const hl_value *sizes_for(const chooser *c, hl_route route, int typical, int largest)
{
    const hl_sizes *sizes = c->sizes;
    if (hl_route_is_cpu(route) && sizes->ladder.rungs[sizes->ladder.sample].applies[route])
        return NULL;
    if (hl_route_is_cpu(route))
        typical = largest = sizes->ladder.top;
    hl_value *most = c->pair + sizes->stride;
    memcpy(c->pair, hl_sizes_at(sizes, typical), sizes->stride * sizeof *c->pair);
    hl_layout_largest(c->kernel, c->variant, most);
    for (int slot = 0; largest < sizes->ladder.top && slot < c->kernel->param_count; slot++)
        if (c->kernel->params[slot].in_memory || slot == sizes->number)
            most[slot] = hl_sizes_at(sizes, largest)[slot];
    return c->pair;
}

static void note_failure(chooser *c, hl_route route, hl_status status)
{
    hl_report_set(&c->kernel->reports[route].declined, hl_last_error());
    c->passing_failure |= status != HL_ERROR_ROUTE;
}

/* ---- Measuring ---- */

static double seconds_left(void *context)
{
    const chooser *c = context;
    const double allowed = c->kernel->hints.seconds;
    return (allowed > 0 ? allowed : USUAL_SECONDS) - (double)(hl_now_ns() - c->began) / 1e9;
}

static bool is_crowded(void *context)
{
    (void)context;
    return hl_pool_is_crowded();
}

static bool measure(void *context, int rung, hl_route route, double give_up_us, double *us)
{
    chooser *c = context;
    const hl_ladder *ladder = &c->sizes->ladder;
    if (!c->trial || c->trial_rung != rung) {
        hl_trial_free(c->trial);
        c->trial = hl_trial_create(c->kernel, c->variant, hl_sizes_at(c->sizes, rung));
        c->trial_rung = rung;
    }
    *us = 0;
    if (!c->trial)
        return true;
    hl_runner on_device = {0}, *runner = hl_route_is_cpu(route) ? &c->on_cpu[route] : &on_device;
    hl_status status = HL_OK;
    /* One code in chunks serves all sizes, and saves compiling for each. */
    const int typical = hl_route_is_chunked(route) && rung > ladder->sample ? ladder->top : rung;
    if (!runner->instance)
        status = hl_runner_start(c->kernel, c->variant, route,
                                 sizes_for(c, route, typical, hl_ladder_reach(ladder, typical)), runner);
    const hl_trial_goal goal = {c->kernel->hints.rate_hz, c->kernel->source->options.p99, give_up_us};
    if (status == HL_OK)
        status = hl_trial_time(c->trial, runner, goal, us);
    /* On the CPU it is the size that is at fault, as when local arrays do not fit, and no call may have that size. */
    if (status != HL_OK && runner->instance && hl_route_is_cpu(route) && rung != ladder->sample) {
        hl_runner_stop(runner);
        return true;
    }
    if (status != HL_OK)
        note_failure(c, route, status);
    else if (rung == ladder->sample)
        snprintf(c->findings.shapes[route], sizeof *c->findings.shapes, "%s", runner->row->shape(runner->instance));
    hl_runner_rest(runner);
    hl_runner_stop(&on_device);
    return status == HL_OK;
}

/* A driver or a compiler may have been installed since. Failing again also gives the reason. */
static bool failures_stand(chooser *c)
{
    bool stand = true;
    for (hl_route route = HL_ROUTE_SERIAL; stand && route < HL_ROUTE_COUNT; route++) {
        hl_runner runner = {0};
        if (!c->findings.survey.failed[route])
            continue;
        stand = hl_runner_start(c->kernel, c->variant, route, NULL, &runner) != HL_OK;
        hl_report_set(&c->kernel->reports[route].declined, stand ? hl_last_error() : NULL);
        hl_runner_stop(&runner);
    }
    return stand;
}

/* ---- Acting on it ---- */

/* A route that fails now leaves its sizes to the next best, unless it is `serial`. */
static hl_status start_bands(chooser *c)
{
    hl_table table;
    hl_table_make(&c->sizes->ladder, &c->findings.survey, &table);
    for (int band = 0; band < table.count; band++) {
        const hl_route route = table.bands[band].route;
        const hl_status status = hl_variant_add_band(c->kernel, c->variant, table.bands[band],
                                                     sizes_for(c, route, table.typical[band], table.largest[band]));
        if (status == HL_OK)
            continue;
        note_failure(c, route, status);
        hl_variant_stop(c->variant);
        c->findings.survey.failed[route] = true;
        return route == HL_ROUTE_SERIAL ? status : start_bands(c);
    }
    hl_variant_follow_size(c->kernel, c->variant);
    return HL_OK;
}

static void report_route(const chooser *c, hl_route route)
{
    const hl_ladder *ladder = &c->sizes->ladder;
    const hl_timing *time = &c->findings.survey.times[ladder->sample][route];
    hl_route_report *report = &c->kernel->reports[route];
    if (report->declined)
        return;
    if (time->measured_us > 0) {
        hl_report_set(&report->shape, c->findings.shapes[route]);
        report->measured_us = time->measured_us;
        return;
    }
    char text[128];
    snprintf(text, sizeof text, "not tried: it is predicted to need over %.*f us, and another route is faster",
             time->us < 100, time->us);
    const char *reason = hl_route_excluded(c->kernel, c->variant, route, c->variant->sample);
    if (!reason && !c->variant->program && !hl_route_is_cpu(route)) {
        hl_runner none;
        note_start(c->kernel, route, hl_runner_start(c->kernel, c->variant, route, NULL, &none), &none);
        return;
    }
    hl_report_set(&report->declined, reason                          ? reason
                                     : time->evidence == HL_HOPELESS ? text
                                     : route == HL_ROUTE_THREADS && !ladder->rungs[ladder->sample].applies[route]
                                         ? "not tried: it would use one core, like serial"
                                         : "not tried: the sample call could not be timed");
}

/* Whether nothing says how large calls will be. */
static bool may_grow(const hl_kernel *kernel)
{
    bool has_size = false;
    for (int i = 0; i < kernel->unbound_count; i++)
        has_size |= kernel->operands[kernel->unbound[i]].gives_size;
    return has_size && !kernel->has_largest && !kernel->hints.one_size;
}

static bool expects_team(const chooser *c)
{
    const hl_program *program = c->variant->program;
    const hl_options *options = &c->kernel->source->options;
    if (hl_route_excluded(c->kernel, c->variant, HL_ROUTE_THREADS, c->variant->sample))
        return false;
    if (!program)
        return true;
    hl_layout_largest(c->kernel, c->variant, c->pair);
    const int cores = hl_cores_allowed(options->max_cores);
    const int threads = options->threads == 0 && may_grow(c->kernel) ? cores : options->threads;
    return hl_program_tiles(program, c->pair, threads, cores) > 1;
}

static hl_status start_untimed(chooser *c)
{
    if (expects_team(c) && start_alone(c->kernel, c->variant, HL_ROUTE_THREADS) == HL_OK)
        return HL_OK;
    return start_alone(c->kernel, c->variant, HL_ROUTE_SERIAL);
}

/* Where other sizes cannot be surveyed, `threads` is `serial` and a few nanoseconds until a larger call comes. */
static bool awaits_team(const chooser *c)
{
    const hl_ladder *ladder = &c->sizes->ladder;
    return ladder->count == 1 && !ladder->rungs[0].applies[HL_ROUTE_THREADS] &&
           hl_survey_winner(&c->findings.survey, 0) == HL_ROUTE_SERIAL && expects_team(c);
}

static bool is_late(const hl_kernel *kernel, int64_t began)
{
    return kernel->hints.seconds > 0 && (double)(hl_now_ns() - began) / 1e9 > kernel->hints.seconds;
}

static hl_status tune_sample_band(chooser *c, const hl_occasion *to_store)
{
    hl_tuned *tuned = &c->findings.tuned;
    const bool was_known = tuned->is_known;
    if (!was_known && is_late(c->kernel, c->began))
        return HL_OK;
    HL_TRY(hl_variant_tune(c->kernel, c->variant, tuned));
    if (to_store && !c->passing_failure && tuned->is_known && !was_known)
        hl_findings_store(to_store, &c->findings);
    return HL_OK;
}

static hl_status plan(chooser *c, const hl_profile *profile)
{
    hl_kernel *kernel = c->kernel;
    const hl_occasion occasion = {kernel, c->variant, &c->sizes->ladder, kernel->set_aside ? "" : profile->json};
    /* The original file may be linked with anything. */
    const bool keeps = c->variant->program;
    kernel->cached =
        keeps && !kernel->source->options.remeasure && hl_findings_recall(&occasion, &c->findings) && failures_stand(c);
    if (!kernel->cached) {
        c->findings = (hl_findings){0};
        if (!hl_survey_run(occasion.ladder, profile, &(hl_surveyor){measure, seconds_left, is_crowded, c},
                           &c->findings.survey))
            return start_untimed(c);
        if (keeps && !c->passing_failure)
            hl_findings_store(&occasion, &c->findings);
    }
    const hl_timing *times = c->findings.survey.times[occasion.ladder->sample];
    const double threads_us = hl_survey_time(&c->findings.survey, occasion.ladder->sample, HL_ROUTE_THREADS);
    kernel->cpu_route = threads_us > 0 && threads_us < times[HL_ROUTE_SERIAL].us ? HL_ROUTE_THREADS : HL_ROUTE_SERIAL;
    if (awaits_team(c))
        return start_untimed(c);
    HL_TRY(start_bands(c));
    return tune_sample_band(c, keeps ? &occasion : NULL);
}

static bool can_be_timed(const hl_kernel *kernel, const hl_variant *variant)
{
    for (int i = 0; i < kernel->unbound_array_count; i++) {
        const int slot = kernel->arrays[i];
        if (variant->lengths[slot].guessed && kernel->given[slot].data)
            return false;
    }
    return !kernel->source->function.has_effects && !kernel->source->options.reference;
}

static hl_status choose(chooser *c)
{
    hl_kernel *kernel = c->kernel;
    if (!can_be_timed(kernel, c->variant)) {
        const hl_route former = kernel->former_route;
        return former != HL_ROUTE_AUTO && start_alone(kernel, c->variant, former) == HL_OK ? HL_OK : start_untimed(c);
    }
    hl_profile *profile = hl_machine_profile_for_planning(&kernel->set_aside);
    const hl_status status = profile ? plan(c, profile) : HL_ERROR_MEMORY;
    hl_profile_close(profile);
    return status;
}

static hl_status choose_and_report(chooser *c)
{
    HL_TRY(choose(c));
    const hl_route taken = c->variant->runner.route;
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++)
        if (route != HL_ROUTE_GPU_SERIAL)
            report_route(c, route);
    hl_report_set(&c->kernel->reports[taken].declined, NULL);
    c->kernel->cpu_route = hl_route_is_cpu(taken) ? taken : c->kernel->cpu_route;
    return note_start(c->kernel, taken, HL_OK, &c->variant->runner);
}

static hl_status start_auto(hl_kernel *kernel, hl_variant *variant)
{
    const hl_options *options = &kernel->source->options;
    chooser *c = hl_memory_zeroed(sizeof *c);
    if (!c)
        return HL_ERROR_MEMORY;
    c->kernel = kernel;
    c->variant = variant;
    c->began = hl_now_ns();
    c->sizes = hl_sizes_make(kernel, variant, hl_cores_allowed(options->max_cores), kernel->hints.one_size);
    c->pair = hl_memory_zeroed(2 * hl_most_slots(kernel) * sizeof *c->pair);
    kernel->cpu_route = kernel->cpu_route == HL_ROUTE_AUTO ? HL_ROUTE_SERIAL : kernel->cpu_route;
    const hl_status status = c->sizes && c->pair ? choose_and_report(c) : HL_ERROR_MEMORY;
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++)
        hl_runner_stop(&c->on_cpu[route]);
    hl_trial_free(c->trial);
    free(c->pair);
    free(c->sizes);
    free(c);
    return status;
}

hl_status hl_choose_route(hl_kernel *kernel, hl_variant *variant)
{
    const int64_t began = hl_now_ns();
    const hl_route forced = kernel->source->options.route;
    hl_reports_clear(kernel);
    hl_variant_stop(variant);
    if (forced == HL_ROUTE_AUTO)
        return start_auto(kernel, variant);
    HL_TRY(start_alone(kernel, variant, forced));
    const bool tunes = !is_late(kernel, began) && can_be_timed(kernel, variant);
    return tunes ? hl_variant_tune(kernel, variant, &(hl_tuned){0}) : HL_OK;
}
