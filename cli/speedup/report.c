#include "report.h"

#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double POOR_FIT = 0.1;

static report_block *add(report *text, block_kind kind, const char *words)
{
    report_block *added = kept_allocate(1, sizeof *added);
    *added = (report_block){.kind = kind, .text = words};
    *(text->last ? &text->last->next : &text->first) = added;
    return text->last = added;
}

static table *add_table(report *text, const char *alignment)
{
    table *rows = &add(text, BLOCK_TABLE, NULL)->rows;
    rows->alignment = alignment;
    return rows;
}

static const char *times(double ratio)
{
    return text_format("%.*fx", (int)fmax(2 - floor(log10(ratio * 1.0005)), 0), ratio);
}

static const char *percent(double fraction)
{
    return text_format("%.1f%%", 100 * fraction);
}

static const char *interval(estimate value, const char *(*spell)(double))
{
    if (!value.high)
        return "-";
    const char *low = spell(value.low), *high = spell(value.high);
    if (strcmp(low, high) != 0)
        return text_format("%s to %s", low, high);
    return text_format("under %s wide", percent(floor(1000 * (value.high / value.low - 1) + 1) / 1000));
}

const char *size_text(double size)
{
    return text_format("%.15g", size);
}

/* ---- The headline ---- */

const char *headline_text(const analysis *seen)
{
    const pairing pair = seen->headline;
    if (!pair.baseline)
        return "Not determined: there are not two end-to-end times to compare.";
    const estimate speedup = pair_speedup(pair);
    const verdict outcome = verdict_of(speedup);
    const bool is_gpu = pair.contender->side != pair.baseline->side;
    const char *figure = text_format("%s (%s)", times(speedup.value),
                                     speedup.high ? text_format("95%% interval %s", interval(speedup, times))
                                                  : "no interval, so it may be noise: that needs two timings of each");
    const char *claim = is_gpu ? text_format("the GPU's speed-up, end to end, over the best CPU time is %s", figure)
                               : text_format("the speed-up of %s over %s is %s", series_label(pair.contender),
                                             series_label(pair.baseline), figure);
    if (outcome == NO_DIFFERENCE)
        return text_format("No difference beyond noise: %s.", claim);
    if (outcome == NO_INTERVAL)
        return text_format("On these timings %s.", claim);
    if (outcome == FASTER)
        return text_format("%s: %s.", is_gpu ? "The GPU wins" : "Faster", claim);
    return text_format("%s: %s, so it takes %s as long.", is_gpu ? "The CPU wins" : "Slower", claim,
                       times(1 / speedup.value));
}

static void write_headline(report *text, const analysis *seen)
{
    const pairing pair = seen->headline;
    add(text, BLOCK_HEADLINE, headline_text(seen));
    if (pair.baseline)
        add(text, BLOCK_TEXT,
            text_format(
                "That is %s (%s) over %s (%s)%s.", text_duration(pair.baseline->time.value),
                series_label(pair.baseline), text_duration(pair.contender->time.value), series_label(pair.contender),
                seen->study->size_name ? text_format(", at %s=%s", seen->study->size_name, size_text(seen->heat->size))
                                       : ""));
    bool has_team = false;
    const char *failures = "";
    for (const series *row = seen->heat->first; row; row = row->next) {
        has_team |= row->side == ON_CPU && row->threads != 1 && series_is_timed(row);
        failures = row->failed ? text_join(failures, "; ", series_label(row)) : failures;
    }
    if (pair.baseline && pair.baseline->side != pair.contender->side && !has_team)
        add(text, BLOCK_TEXT, "The CPU was timed on one core only, which flatters the GPU. Time it on all its cores.");
    if (*failures)
        add(text, BLOCK_TEXT, text_format("These failed, and are left out: %s.", failures));
    if (!seen->flattering_count)
        return;
    table *rows = add_table(text, "lrr");
    TABLE_ADD(rows, ROW_FAINT, "figures that flatter the GPU", "speed-up", "95% interval");
    for (size_t i = 0; i < seen->flattering_count; i++) {
        const estimate speedup = pair_speedup(seen->flattering[i].pair);
        TABLE_ADD(rows, ROW_PLAIN, seen->flattering[i].label, times(speedup.value), interval(speedup, times));
    }
}

static void write_times(report *text, const analysis *seen)
{
    const series *plain = plain_series(seen->heat);
    const pairing best = headline_pair(seen->heat);
    add(text, BLOCK_HEADING, "Times");
    table *rows = add_table(text, "lrrrrr");
    TABLE_ADD(rows, ROW_FAINT, "", "time", "95% interval", plain ? text_format("vs %s", series_label(plain)) : "",
              "p99", seen->study->counted);
    for (const series *row = seen->heat->first; row; row = row->next) {
        if (!is_shown(seen->heat, row))
            continue;
        if (!plain || !series_is_timed(row))
            TABLE_ADD(rows, row->failed ? ROW_PLAIN : ROW_FAINT, row->is_minor ? row->name : series_label(row),
                      text_format("%s%s", row->failed ? "FAILED: " : "", row->missing));
        else
            TABLE_ADD(rows, row == best.baseline || row == best.contender ? ROW_STRONG : ROW_PLAIN, series_label(row),
                      text_duration(row->time.value), interval(row->time, text_duration),
                      times(plain->time.value / row->time.value),
                      row->calls >= 100 ? text_duration(row->quantiles[QUANTILES - 1]) : "-",
                      text_format("%zu", row->calls));
    }
    if (plain)
        add(text, BLOCK_PLOT, NULL)->plot = plot_latency;
}

/* ---- Scaling ---- */

static const char *fit_text(const analysis *seen)
{
    if (!seen->has_fit)
        return "Amdahl's law: not determined. Two counts, the larger of them slower, do not fix a serial share.";
    double threads;
    const double ceiling = amdahl_ceiling(&seen->fit, &threads);
    const char *overhead =
        seen->point_count == 2 ? " (two counts cannot tell overhead from that)"
        : seen->fit.overhead > 0
            ? text_format(", and each further thread adds %s", text_duration(seen->fit.overhead * seen->points[0].us))
            : ", with no overhead";
    const char *limit = isinf(ceiling)   ? "It implies no ceiling"
                        : isinf(threads) ? text_format("No number of cores would pass %s", times(ceiling))
                                         : text_format("The ceiling is %s, on %.0f thread%s", times(ceiling), threads,
                                                       threads == 1 ? "" : "s");
    return text_format("By Amdahl's law, %s of the one-thread time acts as serial%s. %s.%s", percent(seen->fit.serial),
                       overhead, limit,
                       seen->fit.worst_error > POOR_FIT ? text_format(" The law fits poorly, and is off by up to %s.",
                                                                      percent(seen->fit.worst_error))
                                                        : "");
}

static void write_scaling(report *text, const analysis *seen)
{
    if (!seen->swept)
        return;
    add(text, BLOCK_HEADING, *seen->swept ? text_format("Scaling of %s", seen->swept) : "Scaling");
    table *rows = add_table(text, "rrrrrrr");
    TABLE_ADD(rows, ROW_FAINT, "threads", "time", "speed-up", "efficiency", "Karp-Flatt", "Amdahl fit", "Gustafson");
    for (const scaling_point *at = seen->points; at < seen->points + seen->point_count; at++) {
        const double speedup = seen->points[0].us / at->us;
        TABLE_ADD(rows, ROW_PLAIN, text_format("%d", at->threads), text_duration(at->us), times(speedup),
                  percent(speedup / at->threads), at->threads > 1 ? percent(karp_flatt(speedup, at->threads)) : "-",
                  seen->has_fit ? times(amdahl_speedup(&seen->fit, at->threads)) : "-",
                  seen->has_fit ? times(gustafson(seen->fit.serial, at->threads)) : "-");
    }
    add(text, BLOCK_TEXT, fit_text(seen));
    add(text, BLOCK_TEXT,
        "Karp-Flatt is the serial share that would explain each speed-up; if it rises, overhead is growing. Gustafson "
        "is "
        "the speed-up to expect if the parallel work grew with the threads, and overhead were nothing beside it.");
    add(text, BLOCK_PLOT, NULL)->plot = plot_scaling;
}

static void write_limits(report *text, const analysis *seen)
{
    const breakdown *parts = &seen->study->breakdown;
    if (!seen->swept)
        return;
    add(text, BLOCK_HEADING, "What limits the scaling");
    if (parts->missing) {
        add(text, BLOCK_TEXT, text_format("Not determined: %s.", parts->missing));
        return;
    }
    add(text, BLOCK_TEXT,
        text_format("%s Of a traced OpenMP call on %d threads, %s is parallel work, evenly shared.",
                    !seen->limit_count ? "No one loss reaches 5% of the time."
                    : seen->limits[0] == CAUSE_UNKNOWN
                        ? "The cause of the largest loss is not determined."
                        : text_format("The largest loss is %s.", cause_names[seen->limits[0]]),
                    parts->threads, percent(parts->us[CAUSE_WORK] / seen->breakdown_us)));
    if (seen->limit_count) {
        table *rows = add_table(text, "lrrl");
        TABLE_ADD(rows, ROW_FAINT, "loss", "time", "share", "evidence");
        for (const cause *part = seen->limits; part < seen->limits + seen->limit_count; part++)
            TABLE_ADD(rows, ROW_PLAIN, cause_names[*part], text_duration(parts->us[*part]),
                      percent(parts->us[*part] / seen->breakdown_us),
                      parts->evidence[*part] ? parts->evidence[*part] : "");
    }
}

/* ---- Sizes ---- */

static const char *crossover_text(const analysis *seen)
{
    const crossover *found = &seen->crossover;
    const char *name = seen->study->size_name;
    const pairing pair = headline_pair(found->first ? found->first : seen->heat);
    const char *winner = pair.contender && pair.contender->side != pair.baseline->side ? "the GPU"
                         : pair.contender && pair.baseline->threads == 1 && pair.contender->threads != 1
                             ? "using several cores"
                             : "the contender";
    if (!found->first)
        return text_format("There is no crossover: %s wins at none of these sizes.", winner);
    const char *until = found->last->next ? text_format(", up to %s=%s", name, size_text(found->last->size)) : "";
    if (!found->before)
        return text_format("Any crossover is below these sizes: %s wins from the smallest%s.", winner, until);
    return text_format("The crossover is near %s=%s, between %s and %s: from there %s wins%s.", name,
                       size_text(strtod(text_format("%.3g", found->size), NULL)), size_text(found->before->size),
                       size_text(found->first->size), winner, until);
}

static void write_sizes(report *text, const analysis *seen)
{
    if (!seen->study->heats->next)
        return;
    add(text, BLOCK_HEADING, "Sizes");
    add(text, BLOCK_TEXT, crossover_text(seen));
    table *rows = add_table(text, "rlrlrrr");
    TABLE_ADD(rows, ROW_FAINT, seen->study->size_name, "baseline", "time", "contender", "time", "speed-up",
              "95% interval");
    for (const heat *at = seen->study->heats; at; at = at->next) {
        const pairing pair = headline_pair(at);
        if (!pair.baseline) {
            TABLE_ADD(rows, ROW_FAINT, size_text(at->size), "there are not two times to compare");
            continue;
        }
        const estimate speedup = pair_speedup(pair);
        TABLE_ADD(rows, at == seen->crossover.first ? ROW_STRONG : ROW_PLAIN, size_text(at->size),
                  series_label(pair.baseline), text_duration(pair.baseline->time.value), series_label(pair.contender),
                  text_duration(pair.contender->time.value), times(speedup.value), interval(speedup, times));
    }
    add(text, BLOCK_PLOT, NULL)->plot = plot_sizes;
}

report report_write(const analysis *seen)
{
    report text = {.seen = seen};
    write_headline(&text, seen);
    for (const table_row *note = seen->study->notes.first; note; note = note->next)
        add(&text, BLOCK_TEXT, note->cells[0]);
    write_sizes(&text, seen);
    write_times(&text, seen);
    write_scaling(&text, seen);
    write_limits(&text, seen);
    add(&text, BLOCK_PLOT, NULL)->plot = plot_breakdown;
    add(&text, BLOCK_HEADING, "Set-up");
    add(&text, BLOCK_TEXT,
        text_format("%s A time is a geometric mean, without the highest and the lowest fifth. A speed-up is the "
                    "baseline's time over the new time.",
                    seen->study->method));
    add(&text, BLOCK_TABLE, NULL)->rows = seen->study->setup;
    return text;
}
