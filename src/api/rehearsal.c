#include "api/rehearsal.h"

#include "api/bundle.h"
#include "api/call.h"
#include "api/layout.h"
#include "api/prepare.h"
#include "api/stored.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Never followed: they only have to be aligned, and apart. */
#define FIRST_ADDRESS ((uint64_t)1 << 62)
#define ADDRESS_STEP ((uint64_t)1 << 50)

static hl_status read_call(const hl_kernel *kernel, const hl_archive *archive, const json_t *call, hl_arg *args)
{
    bool is_whole = json_array_size(call) == (size_t)kernel->unbound_count;
    for (int i = 0; is_whole && i < kernel->unbound_count; i++) {
        const int slot = kernel->unbound[i];
        const char *name;
        is_whole = hl_stored_read(archive, json_array_get(call, (size_t)i), &name, &args[i]);
        if (is_whole && args[i].data)
            args[i].data = (hl_value){.bits = FIRST_ADDRESS + (uint64_t)i * ADDRESS_STEP}.data;
        /* What is passed by value would be read, and has no bearing on the code. */
        if (kernel->operands[slot].element)
            args[i] = (hl_arg){.type = kernel->params[slot].about.type, .data = kernel->operands[slot].element};
    }
    return is_whole ? HL_OK : hl_fail(HL_ERROR_SOURCE, "the bundle's sample does not fit its function");
}

/* A kernel may have been given shorter weights than the sample needs, and then saved. Its code is still the sample's.
 */
static void overlook_short_bindings(hl_kernel *kernel)
{
    const hl_program *program = kernel->source->program;
    for (int i = kernel->unbound_array_count; i < kernel->array_count; i++) {
        const int slot = kernel->arrays[i];
        hl_shape *shape = &kernel->operands[slot].shape;
        uint64_t reach;
        if (kernel->params[slot].dims[0] ||
            (program && program->slots[slot].reach_is_exact &&
             hl_slot_reach(&program->slots[slot], kernel->given, &reach) && reach > shape->bytes))
            shape->rank = HL_UNSIZED;
    }
}

static hl_status rehearse(hl_kernel *kernel, const hl_archive *archive, const json_t *code, hl_arg *args,
                          hl_rehearsal *made)
{
    const json_t *largest = json_object_get(code, "largest");
    hl_arg *largest_args = largest ? args + kernel->unbound_count : NULL;
    HL_TRY(read_call(kernel, archive, json_object_get(code, "sample"), args));
    if (largest)
        HL_TRY(read_call(kernel, archive, largest, largest_args));
    HL_TRY(hl_call_take(kernel, args, (size_t)kernel->unbound_count));
    if (kernel->source->bundle && code == kernel->source->bundle->code)
        overlook_short_bindings(kernel);
    hl_variant *variant;
    HL_TRY(hl_prepare_dry(kernel, &(hl_hints){.largest = largest_args}, &variant));
    made->specialised = variant->specialised;
    made->specialised->references++;
    memcpy(made->values, variant->sample, hl_most_slots(kernel) * sizeof(hl_value));
    if (variant->program)
        hl_layout_largest(kernel, variant, made->values + hl_most_slots(kernel));
    return HL_OK;
}

hl_status hl_rehearse(hl_kernel *kernel, const hl_archive *archive, const json_t *code, hl_rehearsal **rehearsal)
{
    hl_rehearsal *made = hl_memory_zeroed(sizeof *made + 2 * hl_most_slots(kernel) * sizeof(hl_value));
    hl_arg *args = hl_memory_zeroed(2 * (size_t)kernel->unbound_count * sizeof *args);
    hl_kernel *stand_in = NULL;
    hl_status status = made && args ? hl_kernel_copy_bindings(kernel, &stand_in) : HL_ERROR_MEMORY;
    if (status == HL_OK)
        status = rehearse(stand_in, archive, code, args, made);
    hl_kernel_close(stand_in);
    free(args);
    if (status == HL_OK)
        *rehearsal = made;
    else
        free(made);
    return status;
}

void hl_rehearsal_free(const hl_source *source, hl_rehearsal *rehearsal)
{
    if (rehearsal)
        hl_specialised_release(source, rehearsal->specialised);
    free(rehearsal);
}
