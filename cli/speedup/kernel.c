/* Timing a kernel: every way to run it is checked and timed as `hotloop bench` does, in many short turns. */
#include "sources.h"

#include "analysis.h"
#include "compare.h"
#include "failure.h"
#include "json.h"
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ENTRANTS = 64, ROUNDS = 16, SWEEP_ROUNDS = 6, FEWEST_TURNS = 3, FEWEST_REMATCH_TURNS = 5 };

static const double FIELD_SHARE = 0.7, REMATCH_SHARE = 0.2, BREAKDOWN_SHARE = 0.1; /* of the budget */
static const double LONG_CALL_US = 5e4;        /* beside which waking is negligible */
static const double GPU_THREAD_SLOWDOWN = 500; /* the most that was seen, on a loop that the CPU vectorises */

typedef struct field {
    const occasion *now;
    bench contest;
    job in_place;                /* the same job, with every array bound */
    series *rows[MOST_ENTRANTS]; /* for each entrant */
    int cores;
} field;

/* ---- Entering ---- */

static entrant *admit(field *f, entrant row, const char *name)
{
    entrant *added = &f->contest.entrants[f->contest.count++];
    *added = row;
    bench_progress(text_format("%spreparing %s", f->now->stage, name));
    return bench_admit(&f->contest, added) ? added : NULL;
}

/* Entrants are timed in another order than they are shown in, so the series is made apart. */
static series *list(field *f, const char *name, side where, int threads)
{
    return heat_series(f->now->heat, &(series){.name = name, .side = where, .threads = threads});
}

static bool enter(field *f, entrant row, series *shown)
{
    f->rows[f->contest.count] = shown;
    return admit(f, row, series_label(shown));
}

static bool enter_cpu(field *f)
{
    const bool in_full = f->now->in_full;
    series *plain = list(f, "serial C", ON_CPU, 1);
    for (int threads = 1; threads; threads = next_thread_count(threads, f->cores, in_full))
        list(f, "OpenMP", ON_CPU, threads);
    for (int threads = 1; threads; threads = next_thread_count(threads, f->cores, in_full))
        if (threads == 1 || threads == f->cores || (threads >= f->cores / 4 && (threads & (threads - 1)) == 0))
            list(f, "OpenMP -ffast-math", ON_CPU, threads)->is_minor = true;

    /* This one is first because it checks subscripts, which the baselines do not. */
    if (!enter(f, (entrant){.route = HL_ROUTE_SERIAL}, list(f, "Hotloop serial", ON_CPU, 1)) ||
        !enter(f, (entrant){.route = HL_ROUTE_SERIAL, .baseline = HL_BASELINE_PLAIN}, plain))
        return false;
    for (series *row = plain->next; row->threads && has_word(row->name, "OpenMP"); row = row->next) {
        const hl_baseline baseline = row->is_minor ? HL_BASELINE_FAST_MATH : HL_BASELINE_PLAIN;
        if (!enter(f, (entrant){.route = HL_ROUTE_THREADS, .baseline = baseline, .threads = row->threads}, row))
            return false;
    }
    series *pool = list(f, "Hotloop threads", ON_CPU, 0);
    if (!enter(f, (entrant){.route = HL_ROUTE_THREADS}, pool))
        return false;
    const char *shape =
        hl_kernel_route_report(f->contest.entrants[f->contest.count - 1].kernel, HL_ROUTE_THREADS).shape;
    pool->threads = shape ? (int)strtol(shape, NULL, 10) : 0; /* "4 threads" */
    return true;
}

/* A bound array stays on the GPU, so a call with all of them bound moves nothing. */
static void bind_everything(const job *task, job *in_place)
{
    *in_place = *task;
    in_place->arguments = kept_allocate(task->count, sizeof *task->arguments);
    in_place->args = kept_allocate(task->count, sizeof *task->args);
    for (size_t i = 0; i < task->count; i++) {
        in_place->arguments[i] = task->arguments[i];
        in_place->arguments[i].bound |= task->arguments[i].param.rank > 0;
    }
    job_select(in_place, 0);
}

static const hl_device *find_gpu(const field *f, hl_route route)
{
    const hl_device *devices;
    size_t count, taken;
    const bool found = hl_route_devices(route, &devices, &count) == HL_OK &&
                       hl_route_device(route, f->contest.task->options->library.device, &taken) == HL_OK;
    return found && devices[taken].is_gpu ? &devices[taken] : NULL;
}

static bool enter_gpu_thread(field *f)
{
    series *row = list(f, "one GPU thread", ON_GPU_THREAD, 0);
    const double worst_us = GPU_THREAD_SLOWDOWN * f->contest.entrants[0].first_call_us;
    if (worst_us < f->now->budget_us / 3)
        return enter(f, (entrant){.route = HL_ROUTE_GPU_SERIAL}, row);
    row->missing = text_format("not tried: a call could take %s; --budget %.0f allows that", text_duration(worst_us),
                               ceil(4 * worst_us / 1e6));
    return true;
}

static bool enter_gpu(field *f)
{
    const hl_device *cuda = find_gpu(f, HL_ROUTE_LAUNCH);
    const char *no_cuda = cuda ? NULL : text_format("%s", hl_last_error());
    const hl_device *gpu = cuda ? cuda : find_gpu(f, HL_ROUTE_OPENCL);
    const bool in_full = f->now->in_full;
    if (in_full)
        study_setting(f->now->study, "GPU", gpu ? gpu->name : text_format("none: %s", no_cuda));
    if (!gpu)
        return true;
    const hl_route first = cuda ? HL_ROUTE_RESIDENT : HL_ROUTE_OPENCL;
    for (hl_route route = first; route <= (cuda ? HL_ROUTE_PACKED : HL_ROUTE_OPENCL); route++)
        if (!enter(f, (entrant){.route = route},
                   list(f, text_format("GPU end to end, %s", hl_route_name(route)), ON_GPU, 0)))
            return false;
    if (!in_full)
        return true;
    bind_everything(f->contest.task, &f->in_place);
    for (hl_route route = first; route <= (cuda ? HL_ROUTE_LAUNCH : HL_ROUTE_OPENCL); route++)
        if (!enter(f, (entrant){.route = route, .own_task = &f->in_place},
                   list(f, text_format("GPU kernel alone, %s", hl_route_name(route)), ON_GPU_ALONE, 0)))
            return false;
    return !cuda || enter_gpu_thread(f);
}

/* ---- Timing ---- */

/* The calls of one turn share whatever disturbs it, so only its median counts as a timing. */
static bool take_turn(field *f, entrant *row, series *shown, double turn_us)
{
    const size_t before = row->count;
    if (!bench_take_turn(&f->contest, row, turn_us, row->first_call_us > LONG_CALL_US))
        return false;
    if (row->count > before) {
        sort_doubles(row->samples + before, row->count - before);
        series_add(shown, fmax(percentile(row->samples + before, row->count - before, 0.5), 1e-3));
    }
    return true;
}

static void conclude(const entrant *row, series *shown)
{
    if (!entrant_is_timed(row))
        shown->missing = text_printable(row->fault ? row->fault : row->declined);
    /* -ffast-math is allowed to change the result; it is then no baseline. */
    shown->failed = row->fault && row->baseline != HL_BASELINE_FAST_MATH;
    series_finish(shown, row->samples, row->count);
}

static bool time_field(field *f, double budget_us)
{
    const int rounds = f->now->in_full ? ROUNDS : SWEEP_ROUNDS;
    size_t order[MOST_ENTRANTS] = {0}, timed = 0;
    for (size_t i = 0; i < f->contest.count; i++)
        timed += entrant_is_timed(&f->contest.entrants[i]);
    const double turn_us = budget_us / fmax((double)timed, 1) / rounds;
    const crowding since = crowding_start();
    for (int round = 1; round <= rounds; round++) {
        shuffle(order, f->contest.count, &f->contest.random);
        for (size_t i = 0; i < f->contest.count; i++) {
            entrant *row = &f->contest.entrants[order[i]];
            series *shown = f->rows[order[i]];
            const size_t fewest = shown->side == ON_GPU_THREAD ? 1 : FEWEST_TURNS;
            if (!entrant_is_timed(row) || (row->spent_us > turn_us * round && shown->count >= fewest))
                continue;
            bench_progress(text_format("%sround %d of %d: %s", f->now->stage, round, rounds, series_label(shown)));
            if (!take_turn(f, row, shown, turn_us))
                return false;
        }
    }
    if (f->now->in_full && was_crowded(since))
        study_note(f->now->study, "Other processes were using the cores, which slows the runs on many threads most. "
                                  "Measure again on an idle machine.");
    for (size_t i = 0; i < f->contest.count; i++)
        conclude(&f->contest.entrants[i], f->rows[i]);
    return true;
}

/* The best of many timings is partly the luckiest, so the headline's pair is timed afresh. */
static bool rematch(field *f, double budget_us)
{
    const pairing pair = headline_pair(f->now->heat);
    size_t sides[2] = {0}, order[2] = {0};
    series *fresh = kept_allocate(2, sizeof *fresh);
    for (size_t i = 0; i < f->contest.count; i++)
        if (f->rows[i] == pair.baseline || f->rows[i] == pair.contender) {
            const series *row = f->rows[i];
            sides[row == pair.contender] = i;
            fresh[row == pair.contender] = (series){.name = row->name, .side = row->side, .threads = row->threads};
            f->contest.entrants[i].count = 0;
        }
    const double end = now_us() + budget_us;
    for (int round = 1; pair.baseline && round <= ROUNDS && (round <= FEWEST_REMATCH_TURNS || now_us() < end);
         round++) {
        bench_progress(text_format("%sthe best two again, round %d of %d", f->now->stage, round, ROUNDS));
        shuffle(order, 2, &f->contest.random);
        for (size_t i = 0; i < 2; i++) {
            entrant *row = &f->contest.entrants[sides[order[i]]];
            if (!take_turn(f, row, &fresh[order[i]], budget_us / 2 / ROUNDS))
                return false;
            if (row->fault) {
                conclude(row, f->rows[sides[order[i]]]);
                return true;
            }
        }
    }
    for (size_t i = 0; pair.baseline && i < 2; i++)
        conclude(&f->contest.entrants[sides[i]], &fresh[i]);
    f->now->heat->rematch = pair.baseline ? (pairing){&fresh[0], &fresh[1]} : pair;
    return true;
}

static bool explain_scaling(field *f, double budget_us)
{
    breakdown *parts = &f->now->study->breakdown;
    if (f->cores == 1) {
        parts->missing = "there is only one core";
        return true;
    }
    entrant traced = {.route = HL_ROUTE_THREADS, .baseline = HL_BASELINE_TRACED, .threads = 1};
    entrant *alone = admit(f, traced, "to trace OpenMP");
    traced.threads = f->cores;
    entrant *team = alone ? admit(f, traced, "to trace OpenMP") : NULL;
    if (!team)
        return false;
    bench_progress(text_format("%sfinding what limits the scaling", f->now->stage));
    /* Hotloop's serial route has run, so its kernel has the loops that this call reaches. */
    if (!entrant_is_timed(alone) || !entrant_is_timed(team))
        parts->missing = "the traced OpenMP build did not pass";
    else if (!measure_breakdown(&f->contest, alone, team, f->contest.entrants[0].kernel, budget_us, parts))
        *parts = (breakdown){.missing = text_printable(failure_message())};
    return true;
}

/* ---- The whole ---- */

static void describe(const job *task, study *all)
{
    const char *numbers = "";
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (argument_is_number(arg))
            numbers = text_join(numbers, ", ", text_format("%s=%s", arg->param.name, argument_number_text(arg)));
    all->title = text_printable(text_format("%s(%s)", task->function->name, numbers));
    all->counted = "calls";
    all->method = "A call is timed from input in ordinary memory to result in ordinary memory, and every timed result "
                  "agrees with plain cc's. The contestants take turns in a random order. The headline's two were then "
                  "timed afresh.";
    study_setting(all, "compiler", compiler_version());
    study_setting(all, "serial C", HL_BASELINE_FLAGS);
    study_setting(all, "OpenMP", HL_BASELINE_FLAGS " -fopenmp");
    if (task->function->fallback)
        study_note(all, text_format("It runs on the CPU from the original file: %s", task->function->fallback));
}

bool measure_kernel(const occasion *now)
{
    job task;
    field f = {.now = now, .cores = cores_to_use(now->options)};
    bool ok = job_open(now->options, HL_ROUTE_AUTO, &task);
    if (ok) {
        ok = bench_open(&task, MOST_ENTRANTS, &f.contest) && enter_cpu(&f) && enter_gpu(&f) &&
             time_field(&f, now->budget_us * (now->in_full ? FIELD_SHARE : 1));
        if (ok && now->in_full) {
            ok = rematch(&f, now->budget_us * REMATCH_SHARE) && explain_scaling(&f, now->budget_us * BREAKDOWN_SHARE);
            describe(&task, now->study);
        }
        bench_close(&f.contest);
    }
    job_close(&task);
    return ok;
}
