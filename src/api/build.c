/* Compiling a bundle's code. */
#include "api/bundle.h"
#include "api/entry.h"
#include "api/rehearsal.h"
#include "api/save.h"
#include "api/stored.h"
#include "cpu/code.h"
#include "cpu/features.h"
#include "cuda/target.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#define USUAL_CPUS "x86-64-v2", "x86-64-v3", "x86-64-v4"
#else
#define USUAL_CPUS "native"
#endif

typedef struct builder {
    hl_kernel *kernel;
    const hl_targets *targets;
    hl_archive archive;
    json_t *code;
    const json_t *former; /* the code of the bundle that the kernel came from, or NULL */
    hl_rehearsal *rehearsal;
    hl_prebuilt prebuilt;
} builder;

/* Code depends on whether there is a deadline, and not on its length. */
static const int64_t deadlines_ns[] = {0, 1};

static hl_job describe_job(const builder *b, int64_t deadline_ns)
{
    const hl_options *options = &b->kernel->source->options;
    return (hl_job){.program = b->rehearsal->specialised->program,
                    .no_fma = options->no_fma,
                    .staging_bytes = options->staging_bytes,
                    .deadline_ns = deadline_ns,
                    .prebuilt = &b->prebuilt};
}

static hl_status add_shelf(builder *b, const char *list, json_t *target, hl_shelf *shelf)
{
    HL_TRY(hl_archive_check(json_array_append_new(json_object_get(b->code, list), target)));
    *shelf = (hl_shelf){.archive = &b->archive,
                        .items = json_object_get(target, "items"),
                        .target = json_string_value(json_object_get(target, "name"))};
    return HL_OK;
}

/* ---- Processors ---- */

static hl_status build_cpu_route(const builder *b, bool parallel, int64_t deadline_ns)
{
    const hl_job job = describe_job(b, deadline_ns);
    if (job.program)
        return hl_cpu_code_shelve(&job, parallel ? HL_MANY_CORES : HL_ONE_CORE);
    hl_original original = hl_source_original(b->kernel->source, parallel);
    original.shelf = &b->prebuilt.cpu;
    original.deadline_ns = deadline_ns;
    hl_blob image;
    HL_TRY(hl_original_build(&original, &image));
    free(image.data);
    return HL_OK;
}

static hl_status build_cpu(builder *b, const char *name)
{
    json_t *features = json_array();
    const hl_status status = hl_cpu_list_features(name, features);
    if (status != HL_OK) {
        json_decref(features);
        return status;
    }
    HL_TRY(add_shelf(b, "cpus", json_pack("{s:s, s:o, s:{}}", "name", name, "features", features, "items"),
                     &b->prebuilt.cpu));
    for (size_t i = 0; i < HL_COUNT(deadlines_ns); i++) {
        HL_TRY(build_cpu_route(b, false, deadlines_ns[i]));
        HL_TRY(build_cpu_route(b, true, deadlines_ns[i]));
    }
    hl_blob entry;
    HL_TRY(hl_entry_build(b->kernel, &b->prebuilt.cpu, &entry));
    free(entry.data);
    return HL_OK;
}

static hl_status build_cpus(builder *b)
{
    const json_t *former = json_object_get(b->former, "cpus");
    const char *const *names = b->targets->cpus;
    if (!(names && *names) && former) {
        for (size_t i = 0; i < json_array_size(former); i++) {
            const char *name = json_string_value(json_object_get(json_array_get(former, i), "name"));
            HL_TRY(build_cpu(b, name ? name : ""));
        }
        return HL_OK;
    }
    static const char *const usual[] = {USUAL_CPUS, NULL};
    for (names = names && *names ? names : usual; *names; names++)
        HL_TRY(build_cpu(b, *names));
    return HL_OK;
}

/* ---- GPUs ---- */

static hl_status list_routes(builder *b)
{
    const hl_program *program = b->rehearsal->specialised->program;
    const hl_route forced = b->kernel->source->options.route;
    const bool as_before = forced == HL_ROUTE_AUTO && json_array_size(json_object_get(b->former, "gpus")) > 0;
    for (hl_route route = HL_ROUTE_SERIAL; program && route < HL_ROUTE_COUNT; route++) {
        const char *declined = hl_route_is_chunked(route) ? program->chunking.declined : NULL;
        if (declined && route == forced)
            return hl_fail(HL_ERROR_ROUTE, "%s", declined);
        const bool wanted = as_before                 ? hl_stored_has_route(b->former, route)
                            : forced == HL_ROUTE_AUTO ? route != HL_ROUTE_GPU_SERIAL
                                                      : route == forced;
        if (wanted && !declined && hl_route_is_cuda(route))
            HL_TRY(hl_archive_check(
                json_array_append_new(json_object_get(b->code, "routes"), json_string(hl_route_name(route)))));
    }
    return HL_OK;
}

static hl_status build_gpu(builder *b, hl_gpu_target *gpu)
{
    const hl_specialised *specialised = b->rehearsal->specialised;
    if (!specialised->program)
        return hl_specialised_refuse_devices(b->kernel->source, specialised);
    HL_TRY(hl_gpu_target_take_compiler(gpu));
    HL_TRY(add_shelf(b, "gpus", hl_stored_gpu(gpu), &gpu->shelf));
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++)
        for (size_t i = 0; hl_stored_has_route(b->code, route) && i < HL_COUNT(deadlines_ns); i++) {
            const hl_job job = describe_job(b, deadlines_ns[i]);
            HL_TRY(hl_gpu_target_fill(gpu, &job, route));
        }
    return HL_OK;
}

static hl_status build_gpus(builder *b)
{
    const char *const *names = b->targets->gpus;
    const json_t *former = names && *names ? NULL : json_object_get(b->former, "gpus");
    hl_gpu_target gpu;
    HL_TRY(list_routes(b));
    for (; names && *names; names++) {
        HL_TRY(hl_gpu_target_find(*names, b->kernel->source->options.device, &gpu));
        HL_TRY(build_gpu(b, &gpu));
    }
    for (size_t i = 0; i < json_array_size(former); i++) {
        if (!hl_stored_read_gpu(json_array_get(former, i), &gpu))
            return hl_fail(HL_ERROR_SOURCE, "the bundle is damaged: its manifest has no usable GPU");
        HL_TRY(build_gpu(b, &gpu));
    }
    return HL_OK;
}

/* ---- The whole ---- */

static hl_status store_call(builder *b, const char *key, const hl_arg *args)
{
    json_t *list = json_array();
    HL_TRY(hl_archive_check(json_object_set_new(b->code, key, list)));
    for (int i = 0; i < b->kernel->unbound_count; i++) {
        const hl_param *param = &b->kernel->params[b->kernel->unbound[i]].about;
        hl_arg arg = args[i];
        HL_TRY(hl_array_check_rank(param, &arg));
        /* The largest call has shapes without data. */
        if (args == b->targets->largest && arg.rank > 0 && arg.type != HL_NONE)
            arg.data = HL_STORED_SHAPE;
        HL_TRY(hl_stored_add(list, param->name, &arg, NULL, 0));
    }
    return HL_OK;
}

static hl_status store_calls(builder *b, const hl_arg *args, size_t count)
{
    if (!args && b->former) {
        json_t *largest = json_object_get(b->former, "largest");
        HL_TRY(hl_archive_check(json_object_set(b->code, "sample", json_object_get(b->former, "sample")) ||
                                (largest && json_object_set(b->code, "largest", largest))));
    } else if (count != (size_t)b->kernel->unbound_count || (count > 0 && !args)) {
        return hl_fail(HL_ERROR_ARGUMENT, "%s was given a sample of %zu arguments, and takes %d",
                       b->kernel->source->function.name, args ? count : 0, b->kernel->unbound_count);
    } else {
        HL_TRY(store_call(b, "sample", args));
    }
    return b->targets->largest ? store_call(b, "largest", b->targets->largest) : HL_OK;
}

static hl_status check_source(const hl_source *source)
{
    if (source->options.reference || source->options.baseline)
        return hl_fail(HL_ERROR_USAGE, "the reference and the baseline cannot be bundled");
    for (const char *const *word = source->inputs; word && *word; word++)
        if (**word != '-' || strncmp(*word, "-L", 2) == 0)
            return hl_fail(HL_ERROR_USAGE,
                           "a bundle must hold all its source, so it cannot link %s; #include the source, or name an "
                           "installed library with -l",
                           *word);
    return HL_OK;
}

static hl_status build(builder *b, const hl_arg *args, size_t count, hl_blob *file)
{
    HL_TRY(check_source(b->kernel->source));
    HL_TRY(hl_save_recipe(b->kernel, &b->archive));
    b->code = json_pack("{s:[], s:[], s:[]}", "routes", "cpus", "gpus");
    HL_TRY(hl_archive_check(json_object_set_new(b->archive.manifest, "code", b->code)));
    HL_TRY(store_calls(b, args, count));
    HL_TRY(hl_rehearse(b->kernel, &b->archive, b->code, &b->rehearsal));
    b->prebuilt.sample = b->rehearsal->values;
    b->prebuilt.largest = b->rehearsal->values + hl_most_slots(b->kernel);
    HL_TRY(build_gpus(b));
    HL_TRY(build_cpus(b));
    return hl_archive_write(&b->archive, file);
}

hl_status hl_kernel_build(hl_kernel *kernel, const hl_arg *args, size_t count, const hl_targets *targets, void **data,
                          size_t *bytes)
{
    if (!data || !bytes)
        return hl_fail(HL_ERROR_USAGE, "hl_kernel_build needs places for the bundle and its size");
    HL_TRY(hl_kernel_enter(kernel));
    const hl_bundle *bundle = kernel->source->bundle;
    builder b = {
        .kernel = kernel, .targets = targets ? targets : &(hl_targets){0}, .former = bundle ? bundle->code : NULL};
    hl_blob file = {0};
    const hl_status status = build(&b, args, count, &file);
    hl_rehearsal_free(kernel->source, b.rehearsal);
    hl_archive_free(&b.archive);
    *data = file.data;
    *bytes = file.bytes;
    return hl_kernel_leave(kernel, status);
}
