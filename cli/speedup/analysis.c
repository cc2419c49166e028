#include "analysis.h"

#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LEAST_LIMIT = 0.05; /* of a call */

const char *const cause_names[CAUSE_COUNT] = {"parallel work",    "serial code", "fork-join cost", "imbalance",
                                              "memory bandwidth", "clock speed", "not determined"};

static const series *faster(const series *best, const series *row)
{
    return series_is_timed(row) && (!best || row->time.value < best->time.value) ? row : best;
}

const series *fastest_on(const heat *at, side where)
{
    const series *best = NULL;
    for (const series *row = at->first; row; row = row->next)
        best = row->side == where ? faster(best, row) : best;
    return best;
}

static bool is_one_core(const series *row)
{
    return row && row->side == ON_CPU && row->threads == 1 && series_is_timed(row);
}

const series *plain_series(const heat *at)
{
    const series *first = NULL;
    for (const series *row = at->first; row; row = row->next) {
        if (is_one_core(row))
            return row;
        first = first ? first : faster(NULL, row);
    }
    return first;
}

bool is_shown(const heat *at, const series *row)
{
    const pairing pair = headline_pair(at);
    if (!row->is_minor || row == pair.baseline || row == pair.contender)
        return true;
    const series *best = NULL, *first = NULL;
    for (const series *other = at->first; other; other = other->next)
        if (strcmp(other->name, row->name) == 0) {
            best = faster(best, other);
            first = first ? first : other;
        }
    return row == (best ? best : first);
}

pairing headline_pair(const heat *at)
{
    const series *cpu = fastest_on(at, ON_CPU), *gpu = fastest_on(at, ON_GPU);
    if (cpu && gpu)
        return (pairing){cpu, gpu};
    const series *first = NULL, *one_core = NULL, *many = NULL, *rest = NULL;
    for (const series *row = at->first; row; row = row->next) {
        if (!series_is_timed(row) || row->side != (cpu ? ON_CPU : ON_GPU))
            continue;
        const series **group = is_one_core(row) ? &one_core : &many;
        *group = faster(*group, row);
        rest = first ? faster(rest, row) : NULL;
        first = first ? first : row;
    }
    return one_core && many ? (pairing){one_core, many} : rest ? (pairing){first, rest} : (pairing){0};
}

estimate pair_speedup(pairing pair)
{
    return speedup_of(pair.baseline->times, pair.baseline->count, pair.contender->times, pair.contender->count);
}

static void add_flattery(analysis *seen, const char *key, const char *label, const series *baseline,
                         const series *contender)
{
    if (baseline && contender)
        seen->flattering[seen->flattering_count++] = (flattery){key, label, {baseline, contender}};
}

static void find_flattery(analysis *seen)
{
    const series *cpu = fastest_on(seen->heat, ON_CPU), *alone = fastest_on(seen->heat, ON_GPU_ALONE);
    const series *plain = plain_series(seen->heat), *one_core = is_one_core(plain) && plain != cpu ? plain : NULL;
    add_flattery(seen, "one_core", "against one core: leaves the other cores idle", one_core,
                 fastest_on(seen->heat, ON_GPU));
    add_flattery(seen, "kernel_only", "kernel only: leaves out the transfers", cpu, alone);
    add_flattery(seen, "kernel_only_one_core", "kernel only, against one core: does both", one_core, alone);
}

/* ---- Scaling ---- */

static int by_threads(const void *a, const void *b)
{
    return ((const scaling_point *)a)->threads - ((const scaling_point *)b)->threads;
}

/* `points` may be NULL, to count them. */
static size_t list_points(const heat *at, const char *name, scaling_point *points)
{
    size_t count = 0;
    for (const series *row = at->first; row; row = row->next)
        if (row->side == ON_CPU && row->threads && series_is_timed(row) && strcasecmp(row->name, name) == 0) {
            if (points)
                points[count] = (scaling_point){row->threads, row->time.value};
            count++;
        }
    return count;
}

static void find_scaling(analysis *seen)
{
    const char *name = NULL;
    size_t most = 0;
    for (const series *row = seen->heat->first; row; row = row->next) {
        const size_t count = row->threads > 1 && !row->is_minor ? list_points(seen->heat, row->name, NULL) : 0;
        name = count > most ? row->name : name;
        most = count > most ? count : most;
    }
    if (!name)
        return;
    scaling_point *points = (scaling_point *)kept_allocate(most + 1, sizeof *points) + 1;
    list_points(seen->heat, name, points);
    qsort(points, most, sizeof *points, by_threads);
    const series *plain = plain_series(seen->heat);
    if (points[0].threads > 1 && is_one_core(plain)) {
        *--points = (scaling_point){1, plain->time.value};
        most++;
    }
    if (points[0].threads > 1 || most < 2)
        return;
    seen->swept = name;
    seen->points = points;
    seen->point_count = most;
    seen->has_fit = amdahl_fit(points, most, &seen->fit);
}

static void rank_limits(analysis *seen)
{
    const double *us = seen->study->breakdown.us;
    for (cause part = 0; part < CAUSE_COUNT; part++)
        seen->breakdown_us += us[part];
    for (cause part = CAUSE_SERIAL; part < CAUSE_COUNT; part++) {
        if (!(us[part] > LEAST_LIMIT * seen->breakdown_us))
            continue;
        size_t at = seen->limit_count++;
        for (; at > 0 && us[seen->limits[at - 1]] < us[part]; at--)
            seen->limits[at] = seen->limits[at - 1];
        seen->limits[at] = part;
    }
}

/* ---- Sizes ---- */

static bool contender_wins(const heat *at, side where)
{
    const pairing pair = headline_pair(at);
    if (!pair.contender || pair.contender->side != where)
        return false;
    const estimate speedup = pair_speedup(pair);
    return speedup.high ? speedup.low > 1 : speedup.value > 1;
}

crossover find_crossover(const study *all)
{
    side where = ON_CPU;
    for (const heat *at = all->heats; at; at = at->next)
        where = fastest_on(at, ON_GPU) ? ON_GPU : where;
    crossover best = {0}, run = {0};
    for (const heat *at = all->heats; at; at = at->next) {
        if (!contender_wins(at, where)) {
            run = (crossover){.before = at};
            continue;
        }
        run.first = run.first ? run.first : at;
        run.last = at;
        if (!best.first || run.last->size / run.first->size >= best.last->size / best.first->size)
            best = run;
    }
    if (!best.before)
        return best;
    /* Where the line between the two speed-ups, on logarithmic axes, passes 1. */
    const pairing lost = headline_pair(best.before);
    const double below = lost.contender ? log(pair_speedup(lost).value) : 0;
    const double above = log(pair_speedup(headline_pair(best.first)).value);
    best.size =
        best.before->size * pow(best.first->size / best.before->size, below < 0 ? below / (below - above) : 0.5);
    return best;
}

analysis analyse(const study *all)
{
    analysis seen = {.study = all, .heat = study_last(all)};
    seen.headline = seen.heat->rematch.baseline ? seen.heat->rematch : headline_pair(seen.heat);
    find_flattery(&seen);
    find_scaling(&seen);
    rank_limits(&seen);
    if (all->heats->next)
        seen.crossover = find_crossover(all);
    return seen;
}
