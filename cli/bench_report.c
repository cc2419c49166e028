/* The figures of `hotloop bench`, as a table or as JSON. */
#include "bench.h"

#include "compare.h"
#include "json.h"
#include "table.h"
#include "text.h"

#include <math.h>

enum { SAMPLES_FOR_P999 = 1000, BAR_WIDTH = 16 };

static double latency(const entrant *row, double fraction)
{
    return percentile(row->samples, row->count, fraction);
}

/* 0 where there are too few samples. */
static double rare_latency(const entrant *row)
{
    return row->count < SAMPLES_FOR_P999 ? 0 : latency(row, 0.999);
}

static const char *row_name(const entrant *row)
{
    if (row->route != HL_ROUTE_AUTO || !entrant_is_timed(row))
        return hl_route_name(row->route);
    return text_format("auto (%s)", hl_route_name(hl_kernel_route(row->kernel)));
}

static const char *bar(double fraction)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    long length = lround(fmax(fraction * BAR_WIDTH * 8, 1));
    const char *blocks = eighths[length % 8];
    for (; length >= 8; length -= 8)
        blocks = text_format("█%s", blocks);
    return blocks;
}

static void print_heading(const job *task, FILE *out)
{
    const char *numbers = "", *traffic = "";
    size_t in = 0, back = task->result.data ? task->result.element_size : 0, bound = 0, inputs = 0;
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++) {
        size_t bytes = arg->values.data ? array_bytes(&arg->values) : 0;
        if (argument_is_number(arg))
            numbers = text_join(numbers, ", ", text_format("%s=%s", arg->param.name, argument_number_text(arg)));
        if (arg->bound) {
            bound += bytes;
            continue;
        }
        in += argument_is_read(arg) ? bytes : 0;
        inputs += argument_is_read(arg) && arg->param.rank;
        back += argument_is_written(arg) ? bytes : 0;
    }
    if (bound)
        traffic = text_format(", %s bound", text_bytes(bound));
    double rate = task->options->rate_hz;
    fprintf(out, "%s(%s): %s in, %s out%s; %s\n", task->function->name, numbers, text_bytes(in), text_bytes(back),
            traffic, rate > 0 ? text_format("%g calls a second", rate) : "calls back to back");
    if (!bound && inputs > 1)
        fputs("Every array goes in on each call. Name any that stay the same, such as weights, in --bind.\n", out);
    if (task->function->fallback)
        fprintf(out, "It runs on the CPU from the original file: %s\n", task->function->fallback);
    if (task->function->has_effects)
        fputs("It may print or call unknown code. Every call did so, and the times include that.\n", out);
}

static const char *ratio_text(double ratio)
{
    if (ratio < 0.1)
        return text_format("1/%.0fx", 1 / ratio);
    return text_format("%.*fx", (ratio < 0.995) + (ratio < 99.5), ratio);
}

static bool uses_link(const entrant *row)
{
    return row->traffic.to_gpu || row->traffic.from_gpu;
}

void bench_print(const bench *contest, FILE *out)
{
    const entrant *end = contest->entrants + contest->count, *fastest = NULL;
    double slowest = 0, serial = 0;
    bool any_link = false;
    for (const entrant *row = contest->entrants; row < end; row++) {
        if (!entrant_is_timed(row))
            continue;
        any_link = any_link || uses_link(row);
        slowest = fmax(slowest, latency(row, 0.5));
        if (row->route == HL_ROUTE_SERIAL)
            serial = latency(row, 0.5);
        if (!fastest || (row->route != HL_ROUTE_AUTO && latency(row, 0.5) < latency(fastest, 0.5)))
            fastest = row;
    }

    table rows = {.alignment = "lrlrrrrrrrrr"};
    if (fastest)
        TABLE_ADD(&rows, ROW_FAINT, "route", "p50", "", serial > 0 ? "vs serial" : "", "p99", "p99.9", "max", "calls",
                  "first", "prepare", any_link ? "to GPU" : "", any_link ? "from GPU" : "");
    for (const entrant *row = contest->entrants; row < end; row++) {
        if (!entrant_is_timed(row)) {
            TABLE_ADD(&rows, row->fault ? ROW_PLAIN : ROW_FAINT, row_name(row),
                      row->fault ? text_format("FAILED: %s", row->fault) : row->declined);
            continue;
        }
        double median = latency(row, 0.5), rare = rare_latency(row);
        TABLE_ADD(&rows, row == fastest ? ROW_STRONG : ROW_PLAIN, row_name(row), text_duration(median),
                  is_terminal(out) ? bar(median / slowest) : "", serial > 0 ? ratio_text(serial / median) : "",
                  text_duration(latency(row, 0.99)), rare > 0 ? text_duration(rare) : "-",
                  text_duration(latency(row, 1)), text_format("%zu", row->count), text_duration(row->first_call_us),
                  text_duration(row->prepare_us), uses_link(row) ? text_bytes(row->traffic.to_gpu) : "",
                  uses_link(row) ? text_bytes(row->traffic.from_gpu) : "");
    }
    print_heading(contest->task, out);
    fputc('\n', out);
    table_print(&rows, out);
    if (fastest)
        fputs("\nA call is timed from input in ordinary memory to result in ordinary memory.\n"
              "Each timed route's result agrees with the same file compiled by plain cc.\n",
              out);
}

static json_t *describe_timing(const entrant *row)
{
    hl_route ran = hl_kernel_route(row->kernel);
    const struct {
        const char *key;
        double microseconds;
    } times[] = {{"p50_us", latency(row, 0.5)}, {"p99_us", latency(row, 0.99)},        {"p999_us", rare_latency(row)},
                 {"max_us", latency(row, 1)},   {"first_call_us", row->first_call_us}, {"prepare_us", row->prepare_us}};
    json_t *figures = json_pack("{s:s}", "route", hl_route_name(row->route));
    for (size_t i = 0; i < COUNT_OF(times); i++)
        json_object_set_new(figures, times[i].key, time_to_json(times[i].microseconds));
    json_object_set_new(figures, "calls", json_integer((json_int_t)row->count));
    json_object_set_new(figures, "bytes_to_gpu", json_integer((json_int_t)row->traffic.to_gpu));
    json_object_set_new(figures, "bytes_from_gpu", json_integer((json_int_t)row->traffic.from_gpu));
    json_object_set_new(figures, "staging_bytes", json_integer((json_int_t)row->traffic.staging_bytes));
    json_object_set_new(figures, "shape", text_to_json(hl_kernel_route_report(row->kernel, ran).shape));
    if (row->route == HL_ROUTE_AUTO)
        json_object_set_new(figures, "chose", json_string(hl_route_name(ran)));
    return figures;
}

void bench_describe(const bench *contest, json_t *json)
{
    json_t *timed = json_array(), *declined = json_array(), *failed = json_array();
    for (const entrant *row = contest->entrants; row < contest->entrants + contest->count; row++)
        if (entrant_is_timed(row))
            json_array_append_new(timed, describe_timing(row));
        else
            json_array_append_new(row->fault ? failed : declined,
                                  json_pack("{s:s, s:o}", "route", hl_route_name(row->route), "reason",
                                            text_to_json(row->fault ? row->fault : row->declined)));
    json_object_set_new(json, "routes", timed);
    json_object_set_new(json, "declined", declined);
    json_object_set_new(json, "failed", failed);
    json_object_set_new(json, "rate_hz", json_real(contest->task->options->rate_hz));
}
