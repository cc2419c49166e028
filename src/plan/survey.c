#include "plan/survey.h"

#include <math.h>
#include <stdlib.h>

/* A later route takes more of the machine, and has to be this much faster to be worth it. */
#define WORTHWHILE 0.95

/* A route is timed if it is expected within this factor of the best, and timed twice if it is that much slower than
 * expected: another program may have had the core. */
#define CONTENDER 1.7

#define CLEAR_LEAD 1.4

/* How far an estimate may stray, for each rung that it is carried. */
#define DOUBT_A_RUNG 1.08

/* For a route that the profile has no figures for. */
#define MOST_OPERATIONS_A_US 1e6

/* What a trial costs, in calls: its copies, and a few runs. */
enum { CALLS_A_TRIAL = 6, REPEATED_BELOW_US = 2000 };

/* From here the link is busy for far longer than a launch takes, and routes keep their order at all larger sizes. */
enum { LARGE_BYTES = 8 << 20 };

typedef struct walk {
    const hl_ladder *ladder;
    const hl_profile *profile;
    const hl_surveyor *surveyor;
    hl_survey *survey;
} walk;

int hl_ladder_reach(const hl_ladder *ladder, int rung)
{
    const int next = rung + 2 - abs(rung - ladder->sample) % 2;
    return ladder->is_complete && next < ladder->top ? next : ladder->top;
}

double hl_survey_time(const hl_survey *survey, int rung, hl_route route)
{
    const hl_timing *time = &survey->times[rung][route];
    return time->evidence >= HL_ESTIMATED && !survey->failed[route] ? time->us : 0;
}

hl_route hl_survey_winner(const hl_survey *survey, int rung)
{
    hl_route winner = HL_ROUTE_AUTO;
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++) {
        const double us = hl_survey_time(survey, rung, route);
        if (us > 0 && (winner == HL_ROUTE_AUTO || us < hl_survey_time(survey, rung, winner) * WORTHWHILE))
            winner = route;
    }
    return winner;
}

/* ---- Estimates ---- */

static double predict(const walk *w, int rung, hl_route route)
{
    return hl_model_predict(w->profile, route, &w->ladder->rungs[rung].load).total_us;
}

static int nearest_measured(const walk *w, int rung, hl_route route)
{
    int nearest = -1;
    for (int each = 0; each < w->ladder->count; each++)
        if (w->survey->times[each][route].evidence == HL_MEASURED &&
            (nearest < 0 || abs(each - rung) < abs(nearest - rung)))
            nearest = each;
    return nearest;
}

static double growth(const walk *w, int from, int to)
{
    return hl_load_size(&w->ladder->rungs[to].load) / hl_load_size(&w->ladder->rungs[from].load);
}

/* A measurement of `known`, carried to another rung and route by the model's ratio. 0 if there is none. */
static double carry(const walk *w, hl_route known, int rung, hl_route route)
{
    const int from = nearest_measured(w, rung, known);
    if (from < 0)
        return 0;
    const double us = w->survey->times[from][known].us, there = predict(w, from, known), here = predict(w, rung, route);
    if (there > 0 && here > 0)
        return us * here / there;
    const double scaled = us * growth(w, from, rung);
    if (route != known && route == HL_ROUTE_THREADS)
        return scaled / w->ladder->rungs[rung].load.team;
    return route == HL_ROUTE_SERIAL ? scaled : fmax(scaled, us);
}

/* A device is never chosen until it has been measured at some size. */
static double estimate(const walk *w, int rung, hl_route route)
{
    const double us = carry(w, route, rung, route);
    return us == 0 && route == HL_ROUTE_THREADS ? carry(w, HL_ROUTE_SERIAL, rung, route) : us;
}

/* The least that a route with an estimate may take. */
static double hope(const walk *w, int rung, hl_route route)
{
    const int from = nearest_measured(w, rung, route);
    const double us = w->survey->times[rung][route].us;
    if (from < 0)
        return us;
    /* What the model does not explain of the time so far may have been all overhead, or none. */
    const double from_us = w->survey->times[from][route].us, predicted_us = predict(w, rung, route);
    if (predicted_us == 0 && route != HL_ROUTE_SERIAL)
        return from_us * fmin(growth(w, from, rung), 1);
    const double added_us = predicted_us - predict(w, from, route);
    return (added_us > 0 ? fmin(us, from_us + added_us) : us) / pow(DOUBT_A_RUNG, abs(rung - from));
}

/* ---- One rung ---- */

static bool can_serve(const walk *w, int rung, hl_route route)
{
    const hl_ladder *ladder = w->ladder;
    const bool cpu_only = rung > ladder->top || (ladder->stays && rung != ladder->sample);
    return ladder->rungs[rung].applies[route] && !w->survey->failed[route] && (hl_route_is_cpu(route) || !cpu_only);
}

static bool suits_chunks(const walk *w, int rung)
{
    return rung != w->ladder->sample && w->ladder->rungs[rung].bytes >= LARGE_BYTES &&
           can_serve(w, rung, HL_ROUTE_PIPELINE);
}

/* The routes that move whole arrays need code for each size, which is not worth compiling where chunks suit. */
static bool applies(const walk *w, int rung, hl_route route)
{
    const bool moves_whole_arrays = route == HL_ROUTE_RESIDENT || route == HL_ROUTE_LAUNCH;
    return can_serve(w, rung, route) && !(moves_whole_arrays && suits_chunks(w, rung));
}

/* It counts the loops that the sizes so far have skipped or left early, which this one may not. */
static double longest_us(const walk *w, int rung, hl_route route)
{
    const double us = predict(w, rung, route);
    return us > 0 ? us : hl_load_size(&w->ladder->rungs[rung].load) / MOST_OPERATIONS_A_US;
}

static bool can_afford(const walk *w, int rung, hl_route route, double expected_us)
{
    const hl_ladder *ladder = w->ladder;
    const double cost_us = fmax(CALLS_A_TRIAL * expected_us, longest_us(w, rung, route));
    return rung == ladder->sample || (ladder->rungs[rung].can_run && rung <= ladder->top &&
                                      w->surveyor->seconds_left(w->surveyor->context) > cost_us / 1e6);
}

/* False if the call cannot be timed at this size. */
static bool measure(const walk *w, int rung, hl_route route, double best_us)
{
    const hl_surveyor *surveyor = w->surveyor;
    hl_timing *time = &w->survey->times[rung][route];
    double us = 0, again_us = 0;
    if (!surveyor->measure(surveyor->context, rung, route, CONTENDER * best_us, &us)) {
        /* Every size needs some route, so `serial` keeps its estimate. */
        w->survey->failed[route] = route != HL_ROUTE_SERIAL;
        return route != HL_ROUTE_SERIAL;
    }
    const bool doubtful = rung == w->ladder->sample || us > CONTENDER * time->us;
    if (us > 0 && us < REPEATED_BELOW_US && doubtful && hl_route_is_cpu(route) &&
        surveyor->measure(surveyor->context, rung, route, us, &again_us) && again_us > 0)
        us = fmin(us, again_us);
    /* The crowd may leave, and until then `threads` makes do with fewer cores. */
    if (us > 0 && route == HL_ROUTE_THREADS && surveyor->is_crowded(surveyor->context))
        *time = (hl_timing){fmin(us, carry(w, HL_ROUTE_SERIAL, rung, route)), HL_CROWDED, us};
    else if (us > 0)
        *time = (hl_timing){us, HL_MEASURED, us};
    return us > 0;
}

static double best_measured(const walk *w, int rung)
{
    double best_us = 0;
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++) {
        const double us = hl_survey_time(w->survey, rung, route);
        if (us > 0 && w->survey->times[rung][route].evidence == HL_MEASURED && (best_us == 0 || us < best_us))
            best_us = us;
    }
    return best_us;
}

static hl_route favourite(const walk *w, int rung)
{
    hl_route found = HL_ROUTE_AUTO;
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++)
        if (w->survey->times[rung][route].evidence == HL_ESTIMATED && !w->survey->failed[route] &&
            (found == HL_ROUTE_AUTO || hope(w, rung, route) < hope(w, rung, found)))
            found = route;
    return found;
}

/* Routes with an estimate, most promising first. False if some that deserve it cannot be measured. */
static bool measure_contenders(const walk *w, int rung)
{
    for (hl_route route; (route = favourite(w, rung)) != HL_ROUTE_AUTO;) {
        const double best_us = best_measured(w, rung);
        if (best_us > 0 && hope(w, rung, route) > CONTENDER * best_us)
            break;
        if (!can_afford(w, rung, route, w->survey->times[rung][route].us) || !measure(w, rung, route, best_us))
            return false;
    }
    return true;
}

/* An estimate from far away is held to what the team has shown at this size. */
static double one_core_us(const walk *w, int rung)
{
    const hl_timing *serial = &w->survey->times[rung][HL_ROUTE_SERIAL],
                    *team = &w->survey->times[rung][HL_ROUTE_THREADS];
    if (serial->evidence == HL_MEASURED || team->evidence != HL_MEASURED)
        return serial->us;
    return fmin(serial->us, team->us * w->ladder->rungs[rung].load.team);
}

/* Routes that have not been measured at any size. */
static void measure_newcomers(const walk *w, int rung)
{
    hl_timing *times = w->survey->times[rung];
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++) {
        if (!applies(w, rung, route) || times[route].evidence != HL_UNTRIED)
            continue;
        const double best_us = best_measured(w, rung);
        const double bound_us = hl_route_is_cpu(route) ? 0
                                                       : hl_model_bound(w->profile, route, &w->ladder->rungs[rung].load,
                                                                        one_core_us(w, rung));
        if (bound_us > best_us)
            times[route] = (hl_timing){bound_us, HL_HOPELESS};
        else if (can_afford(w, rung, route, best_us) && !measure(w, rung, route, best_us) && route == HL_ROUTE_SERIAL)
            return;
    }
}

static hl_route visit(const walk *w, int rung)
{
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++) {
        const double us = applies(w, rung, route) ? estimate(w, rung, route) : 0;
        w->survey->times[rung][route] = (hl_timing){us, us > 0 ? HL_ESTIMATED : HL_UNTRIED};
    }
    if (measure_contenders(w, rung))
        measure_newcomers(w, rung);
    return hl_survey_winner(w->survey, rung);
}

/* ---- The ladder ---- */

/* Whether `serial` must win at every smaller size too. A near tie with `threads` may only mean that memory is the
 * limit. */
static bool is_bottom(const walk *w, int rung)
{
    const double threads_us = hl_survey_time(w->survey, rung, HL_ROUTE_THREADS);
    return rung < 2 || (hl_survey_winner(w->survey, rung) == HL_ROUTE_SERIAL &&
                        (threads_us == 0 || threads_us > CONTENDER * hl_survey_time(w->survey, rung, HL_ROUTE_SERIAL)));
}

static int next_up(const hl_ladder *ladder, int rung)
{
    return rung + (rung + 1 == ladder->top ? 1 : 2);
}

/* One large size comes first: it decides for all above it, and the time may run out on the way there. */
static int visit_large(const walk *w)
{
    for (int rung = w->ladder->sample; rung < w->ladder->top;) {
        rung = next_up(w->ladder, rung);
        if (!suits_chunks(w, rung))
            continue;
        visit(w, rung);
        return suits_chunks(w, rung) ? rung : -1; /* if chunks have failed, the other routes are still to be tried */
    }
    return -1;
}

static void walk_outwards(const walk *w)
{
    const hl_ladder *ladder = w->ladder;
    const int visited = visit_large(w);
    for (int low = ladder->sample, high = low; high < ladder->top || !is_bottom(w, low);) {
        if (!is_bottom(w, low))
            visit(w, low -= 2);
        if (high < ladder->top && (high = next_up(ladder, high)) != visited)
            visit(w, high);
    }
}

/* A team that has clearly paid goes on paying at larger sizes, or at worst ties. If it seems not to, the likely cause
 * is other work on the cores, which the plan will outlast. */
static void keep_team(const walk *w)
{
    bool has_paid = false;
    for (int rung = 0; rung < w->ladder->count; rung++) {
        hl_timing *serial = &w->survey->times[rung][HL_ROUTE_SERIAL];
        const double team_us = hl_survey_time(w->survey, rung, HL_ROUTE_THREADS);
        if (team_us == 0)
            continue;
        if (has_paid && team_us < CLEAR_LEAD * serial->us)
            serial->us = fmax(serial->us, team_us / (WORTHWHILE * WORTHWHILE));
        has_paid |=
            w->survey->times[rung][HL_ROUTE_THREADS].evidence == HL_MEASURED && CLEAR_LEAD * team_us < serial->us;
    }
}

static void refine(const walk *w)
{
    for (int rung = 1; rung < w->ladder->top; rung++) {
        const hl_route below = hl_survey_winner(w->survey, rung - 1), above = hl_survey_winner(w->survey, rung + 1);
        if (hl_survey_winner(w->survey, rung) == HL_ROUTE_AUTO && below != HL_ROUTE_AUTO && above != HL_ROUTE_AUTO &&
            below != above)
            visit(w, rung);
    }
}

bool hl_survey_run(const hl_ladder *ladder, const hl_profile *profile, const hl_surveyor *surveyor, hl_survey *survey)
{
    const walk w = {ladder, profile, surveyor, survey};
    *survey = (hl_survey){0};
    const hl_route winner = visit(&w, ladder->sample);
    if (survey->times[ladder->sample][HL_ROUTE_SERIAL].evidence != HL_MEASURED)
        return false;
    if (ladder->stays && !hl_route_is_cpu(winner))
        return true;
    walk_outwards(&w);
    keep_team(&w);
    refine(&w);
    keep_team(&w);
    /* A call that is larger than any expected should still not be left to one core. */
    for (int rung = ladder->top; hl_survey_winner(survey, rung) == HL_ROUTE_SERIAL && rung + 1 < ladder->count;)
        visit(&w, ++rung);
    return true;
}
