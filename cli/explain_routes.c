#include "explain_routes.h"

#include "failure.h"
#include "json.h"
#include "table.h"
#include "text.h"

#include <inttypes.h>

bool forecast_make(const job *task, forecast *seen)
{
    *seen = (forecast){.profile = task->options->profile};
    hl_profile *profile = NULL;
    if (!seen->profile && hl_profile_open(NULL, &profile) != HL_OK) {
        seen->set_aside = text_format("%s", hl_last_error());
        seen->profile = "h100";
    }
    if (!profile && !succeeded(hl_profile_open(seen->profile, &profile)))
        return false;
    for (hl_route route = HL_ROUTE_AUTO + 1; route < HL_ROUTE_COUNT; route++)
        if (hl_kernel_predict(task->kernel, profile, route, &seen->times[route]) != HL_OK)
            seen->times[route] = (hl_prediction){0};
    if (hl_kernel_break_even(task->kernel, profile, &seen->break_even) != HL_OK)
        seen->no_break_even = text_format("%s", hl_last_error());
    hl_profile_close(profile);
    return true;
}

static const char *reason_for_choice(const job *task)
{
    if (task->options->library.route != HL_ROUTE_AUTO)
        return "--route asks for it";
    hl_route chosen = hl_kernel_route(task->kernel), runner_up = HL_ROUTE_AUTO;
    double own = hl_kernel_route_report(task->kernel, chosen).measured_us, next = 0;
    bool has_rival = false;
    for (hl_route route = HL_ROUTE_AUTO + 1; route < HL_ROUTE_COUNT; route++) {
        hl_route_report report = hl_kernel_route_report(task->kernel, route);
        if (route == chosen || route == HL_ROUTE_GPU_SERIAL || report.declined)
            continue;
        has_rival = true;
        if (report.measured_us > 0 && (runner_up == HL_ROUTE_AUTO || report.measured_us < next)) {
            runner_up = route;
            next = report.measured_us;
        }
    }
    if (!has_rival)
        return "no other route applies or is worth trying";
    if (task->function->has_effects)
        return "a function that may print or call unknown code is never run just to be timed";
    if (own <= 0 || runner_up == HL_ROUTE_AUTO)
        return "no other route was worth timing";
    return text_format("it took %s, against %s for %s%s", text_duration(own), text_duration(next),
                       hl_route_name(runner_up),
                       next < own ? ", which is too small a gain to be worth more hardware" : "");
}

/* ---- For people ---- */

static void print_measured(const job *task, FILE *out)
{
    hl_route chosen = hl_kernel_route(task->kernel);
    table rows = {.alignment = "lrl"};
    for (hl_route route = HL_ROUTE_AUTO + 1; route < HL_ROUTE_COUNT; route++) {
        hl_route_report report = hl_kernel_route_report(task->kernel, route);
        if (report.declined)
            TABLE_ADD(&rows, ROW_FAINT, hl_route_name(route), report.declined);
        else
            TABLE_ADD(&rows, route == chosen ? ROW_STRONG : ROW_PLAIN, hl_route_name(route),
                      report.measured_us > 0 ? text_duration(report.measured_us) : "not timed",
                      report.shape ? report.shape : "");
    }
    fprintf(out, "\nRoutes, measured on this machine%s%s\n",
            task->options->library.p99 ? " at the 99th percentile" : "",
            hl_kernel_plan(task->kernel).cached ? " in an earlier run (--remeasure does it again)" : "");
    table_print(&rows, out);
    fprintf(out, "\nCalls take %s: %s.\n", hl_route_name(chosen), reason_for_choice(task));
}

static void print_thresholds(const job *task, FILE *out)
{
    const hl_plan plan = hl_kernel_plan(task->kernel);
    if (plan.band_count < 2)
        return;
    table rows = {.alignment = "lrll"};
    for (size_t i = 0; i < plan.band_count; i++) {
        const bool last = i + 1 == plan.band_count;
        TABLE_ADD(&rows, ROW_PLAIN, last ? "above" : "up to", text_bytes(plan.bands[i - last].up_to_bytes),
                  hl_route_name(plan.bands[i].route), plan.bands[i].measured ? "measured" : "predicted");
    }
    fputs("\nThresholds, by the bytes of a call's unbound arrays\n", out);
    table_print(&rows, out);
}

static const char *break_even_text(const forecast *seen)
{
    const hl_break_even *point = &seen->break_even;
    if (seen->no_break_even)
        return text_format("No break-even size is predicted: %s.%s", seen->no_break_even,
                           !seen->profile && seen->times[HL_ROUTE_SERIAL].total_us > 0 ? " Try --profile h100." : "");
    if (point->route == HL_ROUTE_AUTO)
        return point->number ? text_format("The GPU is predicted never to win, whatever %s is.", point->number)
                             : "The GPU is predicted not to win at this size, and no unbound number sets another.";
    if (!point->number)
        return text_format("The GPU is predicted to win at this size, on %s.", hl_route_name(point->route));
    return text_format("The GPU is predicted to win from about %s = %" PRIu64 " (%s), on %s.", point->number,
                       point->value, text_bytes(point->bytes), hl_route_name(point->route));
}

static void print_predicted(const forecast *seen, FILE *out)
{
    table rows = {.alignment = "lrrrrr"};
    TABLE_ADD(&rows, ROW_FAINT, "", "predicted", "the call", "moving data", "parallel work", "serial work");
    for (hl_route route = HL_ROUTE_AUTO + 1; route < HL_ROUTE_COUNT; route++) {
        const hl_prediction *time = &seen->times[route];
        if (time->total_us > 0)
            TABLE_ADD(&rows, ROW_PLAIN, hl_route_name(route), text_duration_or_dash(time->total_us),
                      text_duration_or_dash(time->call_us), text_duration_or_dash(time->data_us),
                      text_duration_or_dash(time->parallel_us), text_duration_or_dash(time->serial_us));
    }
    if (rows.first != rows.last) {
        fprintf(out, "\nPredictions, for %s\n",
                seen->profile ? text_format("the machine in the profile %s", seen->profile) : "this machine");
        table_print(&rows, out);
    }
    fprintf(out, "\n%s\n", break_even_text(seen));
    if (seen->times[HL_ROUTE_SERIAL].rough)
        fputs("These predictions are rough: the length of some loop depends on the data.\n", out);
    if (seen->set_aside)
        fprintf(out, "For this machine's own predictions, run hotloop probe: %s.\n", seen->set_aside);
}

void routes_print(const job *task, const forecast *seen, FILE *out)
{
    print_measured(task, out);
    print_thresholds(task, out);
    print_predicted(seen, out);
}

/* ---- As JSON ---- */

static json_t *describe_prediction(const hl_prediction *time)
{
    if (time->total_us == 0)
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:b}", "total_us", time->total_us, "call_us", time->call_us, "data_us",
                     time->data_us, "parallel_us", time->parallel_us, "serial_us", time->serial_us, "rough",
                     time->rough);
}

static json_t *describe_routes(const job *task, const forecast *seen)
{
    json_t *list = json_array();
    for (hl_route route = HL_ROUTE_AUTO + 1; route < HL_ROUTE_COUNT; route++) {
        hl_route_report report = hl_kernel_route_report(task->kernel, route);
        json_array_append_new(list, json_pack("{s:s, s:o, s:o, s:o, s:o}", "route", hl_route_name(route),
                                              task->options->library.p99 ? "p99_us" : "p50_us",
                                              time_to_json(report.measured_us), "shape", text_to_json(report.shape),
                                              "declined", text_to_json(report.declined), "predicted",
                                              describe_prediction(&seen->times[route])));
    }
    return list;
}

static json_t *describe_thresholds(const hl_plan *plan)
{
    json_t *list = json_array();
    for (const hl_band *band = plan->bands; band < plan->bands + plan->band_count; band++)
        json_array_append_new(
            list, json_pack("{s:o, s:s, s:b}", "up_to_bytes",
                            band->up_to_bytes == UINT64_MAX ? json_null() : json_integer((json_int_t)band->up_to_bytes),
                            "route", hl_route_name(band->route), "measured", band->measured));
    return list;
}

void routes_describe(const job *task, const forecast *seen, json_t *json)
{
    const hl_plan plan = hl_kernel_plan(task->kernel);
    json_object_update_new(json,
                           json_pack("{s:s, s:s, s:o, s:o, s:b, s:o, s:o, s:o}", "route",
                                     hl_route_name(hl_kernel_route(task->kernel)), "reason", reason_for_choice(task),
                                     "routes", describe_routes(task, seen), "thresholds", describe_thresholds(&plan),
                                     "cached", plan.cached, "profile", text_to_json(seen->profile), "set_aside",
                                     text_to_json(seen->set_aside), "predicted_break_even",
                                     seen->no_break_even ? json_null() : break_even_to_json(&seen->break_even)));
}
