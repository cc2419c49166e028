#include "api/bundle.h"

#include "api/bind.h"
#include "api/rehearsal.h"
#include "api/stored.h"
#include "base/file.h"
#include "base/memory.h"
#include "cpu/features.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

static hl_status malformed(const hl_bundle *bundle, const char *what)
{
    return hl_fail(HL_ERROR_SOURCE, "%s is damaged: its manifest has no usable %s", bundle->name, what);
}

/* ---- Targets ---- */

static bool read_shelf(hl_bundle *bundle, json_t *target, hl_shelf *shelf)
{
    *shelf = (hl_shelf){.archive = &bundle->archive, .excuse = bundle->excuse};
    return json_unpack(target, "{s:s, s:o}", "name", &shelf->target, "items", &shelf->items) == 0;
}

/* The one that makes the most of this processor. */
static hl_status choose_cpu(hl_bundle *bundle)
{
    const json_t *cpus = json_object_get(bundle->code, "cpus"), *best = NULL;
    hl_set_error("%s was built for other processors:", bundle->name);
    for (size_t i = 0; i < json_array_size(cpus); i++) {
        json_t *cpu = json_array_get(cpus, i);
        const json_t *features = json_object_get(cpu, "features");
        const char *missing = hl_cpu_missing_feature(features);
        hl_shelf shelf;
        if (!read_shelf(bundle, cpu, &shelf))
            return malformed(bundle, "processor");
        if (missing) {
            hl_set_error("%s %s needs %s,", hl_last_error(), shelf.target, missing);
        } else if (!best || json_array_size(features) > json_array_size(best)) {
            best = features;
            bundle->prebuilt.cpu = shelf;
        }
    }
    return best ? HL_OK : hl_fail(HL_ERROR_SOURCE, "%s which this one lacks", hl_last_error());
}

static hl_status read_gpus(hl_bundle *bundle)
{
    const json_t *gpus = json_object_get(bundle->code, "gpus");
    hl_prebuilt *prebuilt = &bundle->prebuilt;
    if (!(prebuilt->gpus = hl_memory_zeroed(json_array_size(gpus) * sizeof *prebuilt->gpus)))
        return HL_ERROR_MEMORY;
    for (; prebuilt->gpu_count < json_array_size(gpus); prebuilt->gpu_count++) {
        json_t *stored = json_array_get(gpus, prebuilt->gpu_count);
        hl_gpu_target *gpu = &prebuilt->gpus[prebuilt->gpu_count];
        if (!read_shelf(bundle, stored, &gpu->shelf) || !hl_stored_read_gpu(stored, gpu))
            return malformed(bundle, "GPU");
    }
    return HL_OK;
}

/* ---- Reading ---- */

static bool is_given(const char *const *list)
{
    return list && *list;
}

static hl_status merge_options(const hl_bundle *bundle, json_t *stored, hl_options *options)
{
    int no_checks, no_fma;
    json_int_t staging_bytes;
    if (json_unpack(stored, "{s:b, s:b, s:I}", "no_checks", &no_checks, "no_fma", &no_fma, "staging_bytes",
                    &staging_bytes) != 0)
        return malformed(bundle, "options");
    if (options->function && strcmp(options->function, bundle->function) != 0)
        return hl_fail(HL_ERROR_USAGE, "%s is a bundle of %s, not of %s", bundle->name, bundle->function,
                       options->function);
    if (is_given(options->preprocessor) && !is_given(options->link))
        return hl_fail(HL_ERROR_USAGE, "%s is a bundle, and so has been preprocessed already", bundle->name);
    const char *changed = options->no_checks && !no_checks ? "with checks"
                          : options->no_fma && !no_fma     ? "with fused multiply-add"
                          : options->staging_bytes && options->staging_bytes != (size_t)staging_bytes
                              ? "for another limit on staging memory"
                          : is_given(options->link) ? "with its own libraries"
                                                    : NULL;
    if (changed && bundle->uses_code)
        return hl_fail(HL_ERROR_USAGE, "%s was built %s; build it again to change that", bundle->name, changed);
    options->function = bundle->function;
    options->link = is_given(options->link) ? options->link : bundle->libraries;
    options->no_checks |= no_checks;
    options->no_fma |= no_fma;
    options->staging_bytes = options->staging_bytes ? options->staging_bytes : (size_t)staging_bytes;
    return HL_OK;
}

static hl_status read_manifest(hl_bundle *bundle, hl_options *options)
{
    const char *release, *machine;
    json_t *source, *stored_options, *libraries;
    if (json_unpack(bundle->archive.manifest, "{s:s, s:s, s:s, s:o, s:o, s:o, s:o, s?o}", "release", &release,
                    "machine", &machine, "function", &bundle->function, "source", &source, "options", &stored_options,
                    "libraries", &libraries, "bound", &bundle->bound, "code", &bundle->code) != 0 ||
        !(bundle->source = hl_archive_part(&bundle->archive, source)))
        return malformed(bundle, "source");
    struct utsname here;
    if (uname(&here) == 0 && strcmp(machine, here.machine) != 0)
        return hl_fail(HL_ERROR_SOURCE, "%s was built for %s, and this machine is %s", bundle->name, machine,
                       here.machine);
    if (!(bundle->libraries = hl_memory_zeroed((json_array_size(libraries) + 1) * sizeof *bundle->libraries)))
        return HL_ERROR_MEMORY;
    for (size_t i = 0; i < json_array_size(libraries); i++)
        bundle->libraries[i] = json_string_value(json_array_get(libraries, i));

    bundle->uses_code = bundle->code && !options->recompile && !options->reference && !options->baseline;
    HL_TRY(merge_options(bundle, stored_options, options));
    if (!bundle->uses_code)
        return HL_OK;
    char *excuse;
    HL_TRY(hl_archive_check(asprintf(&excuse,
                                     "%s is from Hotloop %s, whose code differs from that of this library (" HL_VERSION
                                     "); give it to `hotloop build` on a machine with compilers, as this one cannot "
                                     "compile it",
                                     bundle->name, release) < 0));
    bundle->excuse = excuse;
    bundle->prebuilt.name = bundle->name;
    HL_TRY(choose_cpu(bundle));
    return read_gpus(bundle);
}

static hl_status read_archive(hl_bundle *bundle, const void *data, size_t bytes)
{
    if (data)
        return hl_archive_read(bundle->name, data, bytes, &bundle->archive);
    hl_blob file;
    if (!hl_file_read_path(bundle->name, &file))
        return hl_fail(HL_ERROR_SOURCE, "cannot read %s: %s", bundle->name, strerror(errno));
    const hl_status status = hl_archive_read(bundle->name, file.data, file.bytes, &bundle->archive);
    free(file.data);
    return status;
}

hl_status hl_bundle_read(const char *name, const void *data, size_t bytes, hl_options *options, hl_bundle **bundle)
{
    hl_bundle *made = hl_memory_zeroed(sizeof *made);
    if (!made)
        return HL_ERROR_MEMORY;
    hl_status status = hl_archive_check(!(made->name = strdup(name)));
    if (status == HL_OK)
        status = read_archive(made, data, bytes);
    if (status == HL_OK)
        status = read_manifest(made, options);
    if (status == HL_OK)
        *bundle = made;
    else
        hl_bundle_free(made);
    return status;
}

void hl_bundle_free(hl_bundle *bundle)
{
    if (!bundle)
        return;
    hl_archive_free(&bundle->archive);
    free(bundle->prebuilt.gpus);
    free((void *)bundle->libraries);
    free(bundle->excuse);
    free(bundle->name);
    free(bundle);
}

/* ---- Binding ---- */

static hl_status find_slot(const hl_bundle *bundle, const hl_kernel *kernel, const char *name, json_int_t namesakes,
                           int *slot)
{
    for (*slot = 0; *slot < kernel->param_count; ++*slot)
        if (strcmp(kernel->params[*slot].about.name, name) == 0 && hl_slot_namesakes(kernel, *slot) == namesakes)
            return HL_OK;
    return hl_fail(HL_ERROR_SOURCE, "%s holds a value for '%s', which cannot be set here: %s", bundle->name, name,
                   kernel->source->function.fallback ? kernel->source->function.fallback : "there is no such name");
}

static hl_status bind_stored(hl_bundle *bundle, hl_kernel *kernel, const json_t *stored)
{
    const char *name;
    hl_arg value;
    if (!hl_stored_read(&bundle->archive, stored, &name, &value))
        return malformed(bundle, "bindings");
    hl_blob *part = hl_archive_part(&bundle->archive, json_object_get(stored, "data"));
    int slot;
    HL_TRY(find_slot(bundle, kernel, name, json_integer_value(json_object_get(stored, "namesakes")), &slot));
    hl_shape shape;
    if (value.data &&
        (!part || hl_array_shape(&kernel->params[slot].about, &value, &shape) != HL_OK || shape.bytes != part->bytes))
        return malformed(bundle, "bindings");
    HL_TRY(hl_slot_bind(kernel, slot, &value));
    /* The kernel has its own copy, and weights may be large. */
    if (part) {
        free(part->data);
        *part = (hl_blob){0};
    }
    return HL_OK;
}

hl_status hl_bundle_bind(hl_bundle *bundle, hl_kernel *kernel)
{
    for (size_t i = 0; i < json_array_size(bundle->bound); i++)
        HL_TRY(bind_stored(bundle, kernel, json_array_get(bundle->bound, i)));
    if (!bundle->uses_code)
        return HL_OK;
    HL_TRY(hl_rehearse(kernel, &bundle->archive, bundle->code, &bundle->rehearsal));
    bundle->prebuilt.sample = bundle->rehearsal->values;
    bundle->prebuilt.largest = bundle->rehearsal->values + hl_most_slots(kernel);
    return HL_OK;
}

/* ---- What it promises ---- */

const hl_prebuilt *hl_source_prebuilt(const hl_source *source)
{
    return source->bundle && source->bundle->uses_code ? &source->bundle->prebuilt : NULL;
}

const char *hl_bundle_lacks(const hl_kernel *kernel, hl_route route, const hl_value *values)
{
    const hl_prebuilt *prebuilt = hl_source_prebuilt(kernel->source);
    if (!prebuilt || !hl_route_is_cuda(route))
        return NULL;
    if (!prebuilt->gpu_count)
        return "the bundle has no GPU code; build it with --gpu";
    if (!hl_stored_has_route(kernel->source->bundle->code, route))
        return "the bundle has no code for this route";
    for (int i = 0; i < kernel->unbound_array_count; i++)
        if (values[kernel->arrays[i]].bytes > prebuilt->largest[kernel->arrays[i]].bytes)
            return HL_PREBUILT_TOO_SMALL;
    return NULL;
}

/* How the bundle differs, for the parameter that follows. */
static const char *difference(const hl_assumption *built, const hl_assumption *wanted)
{
    if (built->bound != wanted->bound)
        return "no binding of";
    if (built->bits != wanted->bits)
        return "another value of";
    if (built->absent != wanted->absent)
        return built->absent ? "NULL as" : "an array, and not NULL, as";
    return wanted->group ? "no other array overlapping" : NULL;
}

hl_status hl_bundle_check_variant(const hl_kernel *kernel, const hl_variant *variant)
{
    const hl_bundle *bundle = kernel->source->bundle;
    for (int slot = 0; hl_source_prebuilt(kernel->source) && slot < kernel->param_count; slot++) {
        const char *how =
            difference(&bundle->rehearsal->specialised->assumptions[slot], &variant->specialised->assumptions[slot]);
        if (how)
            return hl_fail(HL_ERROR_ARGUMENT, "%s was built for %s '%s', and has no code for this call", bundle->name,
                           how, kernel->params[slot].about.name);
    }
    return HL_OK;
}

bool hl_is_bundle(const char *path)
{
    return path && hl_archive_is_at(path);
}
