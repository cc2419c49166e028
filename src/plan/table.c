#include "plan/table.h"

#include <math.h>

/* How far from one rung to the next a lead turns into a loss, if times are linear in the size between them. */
static double crossing(double lead_us, double loss_us)
{
    return lead_us + loss_us > 0 ? fmin(fmax(lead_us / (lead_us + loss_us), 0), 1) : 0.5;
}

/* What the team at one rung would take at a lower one, whose work is too little for `threads` to start a team. */
static double team_time_below(const hl_ladder *ladder, const hl_survey *survey, int below, int above)
{
    const double less_work_us =
        hl_survey_time(survey, above, HL_ROUTE_SERIAL) - hl_survey_time(survey, below, HL_ROUTE_SERIAL);
    return hl_survey_time(survey, above, HL_ROUTE_THREADS) - less_work_us / ladder->rungs[above].load.team;
}

static uint64_t threshold(const hl_ladder *ladder, const hl_survey *survey, int below, int above)
{
    const hl_route first = hl_survey_winner(survey, below), second = hl_survey_winner(survey, above);
    const bool team_starts = second == HL_ROUTE_THREADS && !ladder->rungs[below].applies[second];
    const double second_below = team_starts ? team_time_below(ladder, survey, below, above)
                                            : hl_survey_time(survey, below, second),
                 first_above = hl_survey_time(survey, above, first);
    const double share = second_below > 0 && first_above > 0
                             ? crossing(second_below - hl_survey_time(survey, below, first),
                                        first_above - hl_survey_time(survey, above, second))
                             : 0.5;
    const uint64_t low = ladder->rungs[below].bytes, span = ladder->rungs[above].bytes - low;
    return low + (uint64_t)(share * (double)(span - 1));
}

/* A device's code is made for one size, so each measured rung keeps the code that it was measured with. */
static bool shares_code(const hl_ladder *ladder, const hl_band *band, hl_band next)
{
    return band->route == next.route && (hl_route_is_cpu(next.route) || hl_route_is_chunked(next.route) ||
                                         !ladder->is_complete || (!band->measured && !next.measured));
}

void hl_table_make(const hl_ladder *ladder, const hl_survey *survey, hl_table *table)
{
    /* A device can come to win the sample after the survey, if a CPU route fails. */
    const bool only_sample = ladder->stays && !hl_route_is_cpu(hl_survey_winner(survey, ladder->sample));
    table->count = 0;
    for (int rung = 0, previous = 0; rung < ladder->count; rung++) {
        const hl_route route = hl_survey_winner(survey, rung);
        if (route == HL_ROUTE_AUTO || (only_sample && rung != ladder->sample))
            continue;
        const hl_band next = {UINT64_MAX, route, survey->times[rung][route].evidence == HL_MEASURED};
        int last = table->count - 1;
        if (last < 0 || (table->count < HL_MOST_BANDS && !shares_code(ladder, &table->bands[last], next))) {
            if (last >= 0)
                table->bands[last].up_to_bytes = threshold(ladder, survey, previous, rung);
            table->bands[last = table->count++] = next;
            table->typical[last] = rung;
        }
        if (table->typical[last] != ladder->sample)
            table->typical[last] = rung;
        table->bands[last].measured |= next.measured;
        table->largest[last] = hl_ladder_reach(ladder, rung);
        previous = rung;
    }
    table->largest[table->count - 1] = ladder->top;
}

static double fastest(const hl_profile *profile, const hl_rung *rung, bool on_cpu, hl_route *winner)
{
    double best_us = INFINITY;
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++) {
        const double us = rung->applies[route] ? hl_model_predict(profile, route, &rung->load).total_us : 0;
        if (hl_route_is_cpu(route) == on_cpu && us > 0 && us < best_us) {
            best_us = us;
            *winner = route;
        }
    }
    return best_us;
}

hl_route hl_table_break_even(const hl_ladder *ladder, const hl_profile *profile, double *position)
{
    hl_route found = HL_ROUTE_AUTO, first = HL_ROUTE_AUTO;
    double lead_us = 0, start = 0;
    for (int rung = 0, wins = 0, longest = 0; rung < ladder->count; rung++) {
        hl_route cpu, device = HL_ROUTE_AUTO;
        const double cpu_us = fastest(profile, &ladder->rungs[rung], true, &cpu);
        const double device_us = fastest(profile, &ladder->rungs[rung], false, &device);
        wins = device_us < cpu_us ? wins + 1 : 0;
        if (wins == 1) {
            first = device;
            start = rung == 0 ? 0 : rung - 1 + crossing(lead_us, cpu_us - device_us);
        }
        if (wins > longest) {
            longest = wins;
            found = first;
            *position = start;
        }
        lead_us = device_us - cpu_us;
    }
    return found;
}
