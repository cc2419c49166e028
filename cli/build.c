/* hotloop build: write a bundle, and the header for its typed entry. */
#include "commands.h"

#include "failure.h"
#include "json.h"
#include "output.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

/* The bundle's path, with _entry.h in place of any extension: the source may have a NAME.h. */
static const char *header_path(const options *parsed)
{
    const char *name = basename(parsed->bundle), *dot = strrchr(name, '.');
    const size_t length = dot && dot > name ? (size_t)(dot - parsed->bundle) : strlen(parsed->bundle);
    return parsed->header ? parsed->header : text_format("%.*s_entry.h", (int)length, parsed->bundle);
}

/* Two spellings of one path show as such only once the file is there. */
static bool check_apart(const char *bundle, const char *header)
{
    return (strcmp(header, bundle) != 0 && !is_same_file(header, bundle)) ||
           FAIL(STATUS_USAGE, "the bundle and its header cannot both be %s", header);
}

static bool check_paths(const options *parsed, bool is_bundle)
{
    const char *header = header_path(parsed);
    if (!check_apart(parsed->bundle, header))
        return false;
    if (is_same_file(header, parsed->file) || (!is_bundle && is_same_file(parsed->bundle, parsed->file)))
        return FAIL(STATUS_USAGE, "that would replace %s, which is the source", parsed->file);
    return true;
}

/* `args` is NULL to keep a bundle's own sample. */
static bool write_bundle(const options *parsed, hl_kernel *kernel, const hl_arg *args, size_t count,
                         const hl_arg *largest, FILE *out, json_t *json)
{
    const hl_targets targets = {.cpus = parsed->cpus, .gpus = parsed->gpus, .largest = largest};
    const char *header = header_path(parsed), *function = hl_kernel_function(kernel)->name;
    void *data = NULL;
    char *text = NULL;
    size_t bytes = 0;
    const bool ok = succeeded(hl_kernel_build(kernel, args, count, &targets, &data, &bytes)) &&
                    succeeded(hl_kernel_header(kernel, &text)) && output_replace(parsed->bundle, data, bytes) &&
                    check_apart(parsed->bundle, header) && output_replace(header, text, strlen(text));
    free(data);
    free(text);
    if (ok && json)
        json_object_update_new(json, json_pack("{s:o, s:o, s:o, s:I}", "function", text_to_json(function), "bundle",
                                               text_to_json(parsed->bundle), "header", text_to_json(header), "bytes",
                                               (json_int_t)bytes));
    else if (ok)
        fprintf(out, "%s is in %s (%s), and its prototype in %s\n", function, parsed->bundle, text_bytes(bytes),
                header);
    return ok;
}

static bool build_from_arguments(const options *parsed, FILE *out, json_t *json)
{
    job task;
    const hl_arg *largest;
    const bool ok = job_open(parsed, parsed->library.route, &task) && job_bind(&task, task.kernel) &&
                    job_largest(&task, &largest) &&
                    write_bundle(parsed, task.kernel, task.args, task.arg_count, largest, out, json);
    job_close(&task);
    return ok;
}

bool command_build(const options *parsed, FILE *out, json_t *json)
{
    if (!parsed->bundle)
        return FAIL(STATUS_USAGE, "give the bundle's name: hotloop build FILE.c [ARG...] -o BUNDLE");
    const bool is_bundle = hl_is_bundle(parsed->file);
    if (!check_paths(parsed, is_bundle))
        return false;
    const hl_route route = parsed->library.route;
    if (route > HL_ROUTE_THREADS && route != HL_ROUTE_OPENCL && !is_bundle && !parsed->gpus)
        return FAIL(STATUS_USAGE, "say which GPU the %s route is for, as in --gpu h100", hl_route_name(route));
    if (!is_bundle || *parsed->assignments || *parsed->bound || *parsed->largest)
        return build_from_arguments(parsed, out, json);
    hl_kernel *kernel;
    const bool ok = succeeded(hl_kernel_open(parsed->file, &parsed->library, &kernel)) &&
                    write_bundle(parsed, kernel, NULL, 0, NULL, out, json);
    hl_kernel_close(kernel);
    return ok;
}
