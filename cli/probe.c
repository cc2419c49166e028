/* hotloop probe: measure this machine, or open a recording, and say what it means. */
#include "commands.h"

#include "failure.h"
#include "json.h"
#include "table.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>

static const json_t *route_of(const json_t *root, hl_route route)
{
    return json_object_get(json_object_get(root, "routes"), hl_route_name(route));
}

/* 0 if it was not measured. */
static double figure(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static const char *words(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "unknown";
}

static const char *number(double value, const char *unit)
{
    if (!(value > 0) || !isfinite(value))
        return "-";
    return text_format("%.*f%s", (int)fmax(2 - floor(log10(value)), 0), value, unit);
}

static const char *read_speed(const json_t *route)
{
    const json_t *curve = json_object_get(route, "read"), *last = json_array_get(curve, json_array_size(curve) - 1);
    return number(json_number_value(json_array_get(last, 0)) / json_number_value(json_array_get(last, 1)) / 1e3,
                  " GB/s");
}

static const char *call_times(const json_t *route)
{
    return text_format("%s, or %s after 10 ms idle", text_duration_or_dash(figure(route, "call_us")),
                       text_duration_or_dash(figure(route, "idle_call_us")));
}

static void print_cpu(const json_t *root, FILE *out)
{
    const json_t *machine = json_object_get(root, "machine"), *threads = route_of(root, HL_ROUTE_THREADS);
    const char *caches = "";
    for (int level = 1; level <= 3; level++) {
        const double bytes = figure(machine, text_format("l%d_bytes", level));
        if (bytes > 0)
            caches = text_join(caches, ", ", text_format("L%d %s", level, text_bytes((size_t)bytes)));
    }
    table rows = {.alignment = "ll"};
    TABLE_ADD(&rows, ROW_PLAIN, "cores",
              text_format("%g, at %s", figure(machine, "cores"), number(figure(machine, "cpu_ghz"), " GHz")));
    TABLE_ADD(&rows, ROW_PLAIN, "caches", *caches ? caches : "unknown");
    TABLE_ADD(
        &rows, ROW_PLAIN, "reading memory",
        text_format("%s on one core, %s on all", read_speed(route_of(root, HL_ROUTE_SERIAL)), read_speed(threads)));
    TABLE_ADD(&rows, ROW_PLAIN, "fork and join", call_times(threads));
    TABLE_ADD(&rows, ROW_PLAIN, "barrier", text_duration_or_dash(figure(threads, "phase_us")));
    fprintf(out, "CPU: %s\n", words(machine, "cpu"));
    table_print(&rows, out);
}

static void print_gpu(const json_t *root, FILE *out)
{
    const json_t *machine = json_object_get(root, "machine"), *resident = route_of(root, HL_ROUTE_RESIDENT);
    table rows = {.alignment = "ll"};
    TABLE_ADD(
        &rows, ROW_PLAIN, "multiprocessors",
        text_format("%g, at up to %s", figure(machine, "multiprocessors"), number(figure(machine, "gpu_ghz"), " GHz")));
    TABLE_ADD(&rows, ROW_PLAIN, "shortest round trip", call_times(resident));
    TABLE_ADD(&rows, ROW_PLAIN, "with a launch", call_times(route_of(root, HL_ROUTE_LAUNCH)));
    TABLE_ADD(&rows, ROW_PLAIN, "link",
              text_format("%s to the GPU, %s back", number(figure(machine, "to_gpu_gb_s"), " GB/s"),
                          number(figure(machine, "from_gpu_gb_s"), " GB/s")));
    TABLE_ADD(&rows, ROW_PLAIN, "reading its memory", read_speed(resident));
    TABLE_ADD(&rows, ROW_PLAIN, "barrier", text_duration_or_dash(figure(resident, "phase_us")));
    fprintf(out, "\nGPU: %s, with a driver for CUDA %s\n", words(machine, "gpu"), words(machine, "cuda"));
    table_print(&rows, out);
}

typedef struct extreme {
    double ratio;
    const char *work;
} extreme;

static void print_threads(const json_t *root, bool has_gpu, extreme *best, extreme *worst, FILE *out)
{
    static const struct {
        const char *name, *work;
    } kinds[] = {{"dependent_ns", "dependent arithmetic"}, {"independent_ns", "independent arithmetic"},
                 {"double_ns", "double precision"},        {"exp_ns", "math functions"},
                 {"branch_ns", "unpredictable branches"},  {"cached_ns", "cached memory"},
                 {"uncached_ns", "uncached memory"},       {"vector_ns", "vectorisable loops"}};
    const json_t *machine = json_object_get(root, "machine");
    const double cpu_ghz = figure(machine, "cpu_ghz"), gpu_ghz = figure(machine, "gpu_ghz");
    table rows = {.alignment = has_gpu ? "lrrrrrr" : "lrr"};
    TABLE_ADD(&rows, ROW_FAINT, "one step of", "CPU ns", "clocks", "GPU ns", "clocks", "GPU/CPU", "per clock");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const double cpu = figure(route_of(root, HL_ROUTE_SERIAL), kinds[i].name);
        const double gpu = figure(route_of(root, HL_ROUTE_GPU_SERIAL), kinds[i].name), ratio = cpu > 0 ? gpu / cpu : 0;
        TABLE_ADD(&rows, ROW_PLAIN, kinds[i].work, number(cpu, ""), number(cpu * cpu_ghz, ""), number(gpu, ""),
                  number(gpu * gpu_ghz, ""), number(ratio, "x"), number(ratio * gpu_ghz / cpu_ghz, "x"));
        if (ratio > 0 && (!best->work || ratio < best->ratio))
            *best = (extreme){ratio, kinds[i].work};
        if (ratio > worst->ratio)
            *worst = (extreme){ratio, kinds[i].work};
    }
    fputs(has_gpu ? "\nOne CPU core against one GPU thread\n" : "\nOne CPU core\n", out);
    table_print(&rows, out);
}

static const struct {
    const char *name;
    int multiply_adds;
} weights[] = {{"light", 10}, {"medium", 1000}, {"heavy", 100000}};

static const char *items_text(const hl_break_even *point)
{
    return point->route == HL_ROUTE_AUTO ? "never" : text_format("from about %" PRIu64 " items", point->value);
}

static void print_break_even(const hl_break_even *points, FILE *out)
{
    table rows = {.alignment = "lrl"};
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        TABLE_ADD(&rows, ROW_PLAIN, weights[i].name, text_format("%d multiply-adds an item", weights[i].multiply_adds),
                  items_text(&points[i]));
    fputs("\nWhen the GPU is predicted to beat all the cores, for items of one float in and one out\n", out);
    table_print(&rows, out);
}

static void print_advice(const json_t *root, extreme best, extreme worst, const hl_break_even *points, FILE *out)
{
    if (best.work)
        fprintf(out,
                "\nOne GPU thread takes from %s as long as one CPU core (%s) to %s (%s).\n"
                "A GPU wins only by running thousands of threads at once, so keep serial work on the CPU.\n",
                number(best.ratio, " times"), best.work, number(worst.ratio, " times"), worst.work);
    fprintf(out,
            "Asking the GPU anything takes at least %s, and each megabyte sent to it about %s more.\n"
            "A job that the CPU finishes sooner than that cannot gain.\n",
            text_duration_or_dash(figure(route_of(root, HL_ROUTE_RESIDENT), "call_us")),
            text_duration_or_dash(1e3 / fmax(figure(json_object_get(root, "machine"), "to_gpu_gb_s"), 1e-3)));
    if (points)
        fprintf(out, "So the GPU is predicted to pay %s for light work, and %s for heavy work.\n",
                points[0].route == HL_ROUTE_AUTO ? "at no size" : items_text(&points[0]),
                points[2].route == HL_ROUTE_AUTO ? "at no size" : items_text(&points[2]));
}

/* `points` is NULL where the profile cannot predict them. */
static void print_profile(const json_t *root, const hl_break_even *points, FILE *out)
{
    const json_t *machine = json_object_get(root, "machine");
    const bool has_gpu = json_object_get(machine, "gpu");
    extreme best = {0}, worst = {0};
    print_cpu(root, out);
    if (has_gpu)
        print_gpu(root, out);
    print_threads(root, has_gpu, &best, &worst, out);
    if (points)
        print_break_even(points, out);
    if (has_gpu)
        print_advice(root, best, worst, points, out);
    else
        fprintf(out,
                "\nThere is no GPU to use: %s.\nAll the cores can beat one only on a job that takes well over %s.\n"
                "To see what a GPU would change, run hotloop probe --profile h100.\n",
                words(machine, "no_gpu"), text_duration_or_dash(figure(route_of(root, HL_ROUTE_THREADS), "call_us")));
    fputs("For the answer about a function of your own, run hotloop explain on it.\n", out);
}

static json_t *describe_break_even(const hl_break_even *points)
{
    json_t *list = json_array();
    for (size_t i = 0; points && i < COUNT_OF(weights); i++) {
        json_t *point = break_even_to_json(&points[i]);
        json_object_set_new(point, "multiply_adds", json_integer(weights[i].multiply_adds));
        json_array_append_new(list, point);
    }
    return list;
}

static bool report(const options *parsed, const hl_profile *profile, FILE *out, json_t *json)
{
    hl_break_even points[COUNT_OF(weights)];
    hl_status status = HL_OK;
    for (size_t i = 0; status == HL_OK && i < COUNT_OF(weights); i++)
        status = hl_profile_break_even(profile, weights[i].multiply_adds, &points[i]);
    if (status != HL_ERROR_ROUTE && !succeeded(status))
        return false;
    json_t *root = json_loads(hl_profile_json(profile), 0, NULL);
    if (json) {
        json_object_update(json, root);
        json_object_set_new(json, "predicted_break_even", describe_break_even(status == HL_OK ? points : NULL));
    } else {
        if (parsed->profile)
            fprintf(out, "The profile %s, recorded at %s. Nothing was measured now.\n\n", parsed->profile,
                    words(root, "recorded"));
        print_profile(root, status == HL_OK ? points : NULL, out);
    }
    json_decref(root);
    return true;
}

bool command_probe(const options *parsed, FILE *out, json_t *json)
{
    hl_profile *profile;
    if (!succeeded(parsed->profile ? hl_profile_open(parsed->profile, &profile) : hl_profile_probe(&profile)))
        return false;
    const bool ok = report(parsed, profile, out, json) && (parsed->profile || succeeded(hl_profile_save(profile)));
    hl_profile_close(profile);
    return ok;
}
