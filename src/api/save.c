#include "api/save.h"

#include "api/bind.h"
#include "api/bundle.h"
#include "api/number.h"
#include "api/stored.h"

#include <string.h>
#include <sys/utsname.h>

static bool is_as_declared(const hl_kernel *kernel, int slot)
{
    const hl_unit_param *param = &kernel->params[slot];
    const hl_binding *binding = kernel->operands[slot].binding;
    if (param->role != HL_ROLE_GLOBAL)
        return false;
    if (!param->in_memory)
        return kernel->given[slot].bits == (param->initial ? hl_number_load(param->about.type, param->initial) : 0);
    const char *data = binding->data;
    if (param->initial || binding->bytes == 0)
        return memcmp(data, param->initial ? param->initial : data, binding->bytes) == 0;
    return *data == 0 && memcmp(data, data + 1, binding->bytes - 1) == 0;
}

static hl_status save_bindings(const hl_kernel *kernel, hl_archive *archive, json_t *list)
{
    for (int slot = 0; slot < kernel->param_count; slot++) {
        const hl_binding *binding = kernel->operands[slot].binding;
        hl_arg value;
        HL_TRY(hl_slot_binding(kernel, slot, &value));
        if (value.type == HL_NONE || is_as_declared(kernel, slot))
            continue;
        HL_TRY(hl_stored_add(list, kernel->params[slot].about.name, &value, archive, binding ? binding->bytes : 0));
        HL_TRY(hl_archive_check(json_object_set_new(json_array_get(list, json_array_size(list) - 1), "namesakes",
                                                    json_integer(hl_slot_namesakes(kernel, slot)))));
    }
    return HL_OK;
}

hl_status hl_save_recipe(const hl_kernel *kernel, hl_archive *archive)
{
    const hl_source *source = kernel->source;
    HL_TRY(hl_kernel_check_copyable(kernel));
    struct utsname here = {0};
    uname(&here);
    archive->manifest = json_pack("{s:s, s:s, s:s, s:o, s:{s:b, s:b, s:I}, s:[], s:[]}", "release", HL_VERSION,
                                  "machine", here.machine, "function", source->function.name, "source",
                                  hl_archive_add(archive, source->text.data, source->text.bytes), "options",
                                  "no_checks", source->options.no_checks, "no_fma", source->options.no_fma,
                                  "staging_bytes", (json_int_t)source->options.staging_bytes, "libraries", "bound");
    HL_TRY(hl_archive_check(!archive->manifest));
    json_t *libraries = json_object_get(archive->manifest, "libraries");
    for (const char *const *word = source->inputs; word && *word; word++)
        if (strncmp(*word, "-l", 2) == 0)
            HL_TRY(hl_archive_check(json_array_append_new(libraries, json_string(*word))));
    return save_bindings(kernel, archive, json_object_get(archive->manifest, "bound"));
}

/* Gives the targets, which still refer to the parts of `from`, copies of their own. */
static hl_status copy_shelves(const hl_archive *from, const json_t *targets, hl_archive *to)
{
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const char *name;
        json_t *reference, *items = json_object_get(json_array_get(targets, i), "items");
        json_object_foreach (items, name, reference) {
            const hl_blob *part = hl_archive_part(from, reference);
            HL_TRY(hl_archive_check(
                json_object_set_new(items, name, part ? hl_archive_add(to, part->data, part->bytes) : json_null())));
        }
    }
    return HL_OK;
}

static hl_status save(const hl_kernel *kernel, hl_archive *archive, hl_blob *file)
{
    HL_TRY(hl_save_recipe(kernel, archive));
    if (hl_source_prebuilt(kernel->source)) {
        const hl_bundle *bundle = kernel->source->bundle;
        json_t *code = json_deep_copy(bundle->code);
        HL_TRY(hl_archive_check(json_object_set_new(archive->manifest, "code", code)));
        HL_TRY(copy_shelves(&bundle->archive, json_object_get(code, "cpus"), archive));
        HL_TRY(copy_shelves(&bundle->archive, json_object_get(code, "gpus"), archive));
    }
    return hl_archive_write(archive, file);
}

hl_status hl_kernel_save(hl_kernel *kernel, void **data, size_t *bytes)
{
    if (!data || !bytes)
        return hl_fail(HL_ERROR_USAGE, "hl_kernel_save needs places for the bundle and its size");
    HL_TRY(hl_kernel_enter(kernel));
    hl_archive archive = {0};
    hl_blob file = {0};
    const hl_status status = save(kernel, &archive, &file);
    hl_archive_free(&archive);
    *data = file.data;
    *bytes = file.bytes;
    return hl_kernel_leave(kernel, status);
}
