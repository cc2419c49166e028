/* The report as JSON. */
#include "report.h"

#include "json.h"

#include <math.h>

/* Six digits; null for what is infinite. */
static json_t *figure(double value)
{
    if (!isfinite(value))
        return json_null();
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    return json_real(strtod(text, NULL));
}

static json_t *bounds(estimate value)
{
    return value.high ? json_pack("[o, o]", figure(value.low), figure(value.high)) : json_null();
}

static json_t *describe_series(const series *row)
{
    static const char *const sides[] = {"cpu", "gpu", "gpu kernel alone", "one gpu thread"};
    json_t *about = json_pack("{s:o, s:s, s:o}", "name", text_to_json(row->name), "on", sides[row->side], "threads",
                              row->threads ? json_integer(row->threads) : json_null());
    if (!series_is_timed(row)) {
        json_object_update_new(about,
                               json_pack("{s:b, s:o}", "failed", row->failed, "reason", text_to_json(row->missing)));
        return about;
    }
    json_t *timings = json_array();
    for (size_t i = 0; i < row->count; i++)
        json_array_append_new(timings, figure(row->times[i]));
    json_object_update_new(about,
                           json_pack("{s:o, s:o, s:o, s:o, s:I, s:o}", "time_us", figure(row->time.value),
                                     "interval_us", bounds(row->time), "p50_us", figure(row->quantiles[QUANTILES / 2]),
                                     "p99_us", figure(row->quantiles[QUANTILES - 1]), "calls", (json_int_t)row->calls,
                                     "timings_us", timings));
    return about;
}

static json_t *describe_pair(pairing pair)
{
    static const char *const verdicts[] = {"no interval", "no difference", "faster", "slower"};
    if (!pair.baseline)
        return json_null();
    const estimate speedup = pair_speedup(pair);
    return json_pack("{s:o, s:o, s:s, s:o, s:o}", "speedup", figure(speedup.value), "interval", bounds(speedup),
                     "verdict", verdicts[verdict_of(speedup)], "baseline", describe_series(pair.baseline), "contender",
                     describe_series(pair.contender));
}

static json_t *describe_rows(const heat *at, bool timed)
{
    json_t *rows = json_array();
    for (const series *row = at->first; row; row = row->next)
        if (series_is_timed(row) == timed)
            json_array_append_new(rows, describe_series(row));
    return rows;
}

static json_t *describe_scaling(const analysis *seen)
{
    if (!seen->swept)
        return json_null();
    json_t *points = json_array(), *fit = json_null();
    for (const scaling_point *at = seen->points; at < seen->points + seen->point_count; at++) {
        const double speedup = seen->points[0].us / at->us;
        json_array_append_new(
            points, json_pack("{s:i, s:o, s:o, s:o, s:o, s:o}", "threads", at->threads, "time_us", figure(at->us),
                              "speedup", figure(speedup), "efficiency", figure(speedup / at->threads), "karp_flatt",
                              figure(at->threads > 1 ? karp_flatt(speedup, at->threads) : NAN), "gustafson",
                              figure(seen->has_fit ? gustafson(seen->fit.serial, at->threads) : NAN)));
    }
    if (seen->has_fit) {
        double threads;
        const double ceiling = amdahl_ceiling(&seen->fit, &threads);
        fit = json_pack("{s:o, s:o, s:o, s:o, s:o}", "serial_share", figure(seen->fit.serial), "overhead_share",
                        figure(seen->fit.overhead), "ceiling", figure(ceiling), "ceiling_threads", figure(threads),
                        "worst_error", figure(seen->fit.worst_error));
    }
    return json_pack("{s:o, s:o, s:o}", "name", text_to_json(seen->swept), "points", points, "amdahl", fit);
}

static json_t *describe_limits(const analysis *seen)
{
    const breakdown *parts = &seen->study->breakdown;
    json_t *limits = json_array();
    if (parts->missing)
        json_array_append_new(limits, json_pack("{s:s, s:n, s:n, s:o}", "cause", cause_names[CAUSE_UNKNOWN], "time_us",
                                                "share", "evidence", text_to_json(parts->missing)));
    for (const cause *part = seen->limits; part < seen->limits + seen->limit_count; part++)
        json_array_append_new(limits, json_pack("{s:s, s:o, s:o, s:o}", "cause", cause_names[*part], "time_us",
                                                figure(parts->us[*part]), "share",
                                                figure(parts->us[*part] / seen->breakdown_us), "evidence",
                                                text_to_json(parts->evidence[*part])));
    return limits;
}

static json_t *describe_sweep(const analysis *seen)
{
    if (!seen->study->heats->next)
        return json_null();
    const crossover *found = &seen->crossover;
    json_t *sizes = json_array();
    for (const heat *at = seen->study->heats; at; at = at->next)
        json_array_append_new(sizes, json_pack("{s:f, s:o, s:o, s:o}", "size", at->size, "headline",
                                               describe_pair(headline_pair(at)), "times", describe_rows(at, true),
                                               "not_timed", describe_rows(at, false)));
    return json_pack("{s:o, s:o, s:o, s:o}", "name", text_to_json(seen->study->size_name), "crossover",
                     figure(found->before ? found->size : NAN), "wins",
                     found->first ? json_pack("[f, f]", found->first->size, found->last->size) : json_null(), "sizes",
                     sizes);
}

void report_describe(const analysis *seen, json_t *json)
{
    json_t *flattering = json_object(), *notes = json_array(), *setup = json_object();
    for (size_t i = 0; i < seen->flattering_count; i++)
        json_object_set_new(flattering, seen->flattering[i].key, describe_pair(seen->flattering[i].pair));
    for (const table_row *row = seen->study->notes.first; row; row = row->next)
        json_array_append_new(notes, text_to_json(row->cells[0]));
    for (const table_row *row = seen->study->setup.first; row; row = row->next)
        json_object_set_new(setup, row->cells[0], text_to_json(row->cells[1]));
    json_object_set_new(json, "title", text_to_json(seen->study->title));
    json_object_set_new(json, "summary", text_to_json(headline_text(seen)));
    json_object_set_new(json, "headline", describe_pair(seen->headline));
    json_object_set_new(json, "flattering", flattering);
    json_object_set_new(json, "times", describe_rows(seen->heat, true));
    json_object_set_new(json, "not_timed", describe_rows(seen->heat, false));
    json_object_set_new(json, "scaling", describe_scaling(seen));
    json_object_set_new(json, "limits", describe_limits(seen));
    json_object_set_new(json, "sweep", describe_sweep(seen));
    json_object_set_new(json, "notes", notes);
    json_object_set_new(json, "setup", setup);
}
