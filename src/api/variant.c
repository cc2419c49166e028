#include "api/variant.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_VARIANTS = 16 };

/* ---- Programs ---- */

void hl_specialised_release(const hl_source *source, hl_specialised *specialised)
{
    if (--specialised->references > 0)
        return;
    if (specialised->program && specialised->program != source->program)
        hl_program_free(specialised->program);
    free(specialised->declined);
    free(specialised);
}

hl_status hl_specialised_refuse_devices(const hl_source *source, const hl_specialised *specialised)
{
    return hl_fail(HL_ERROR_ROUTE, "%s runs only on the CPU: %s", source->function.name,
                   specialised->declined ? specialised->declined : source->function.fallback);
}

static bool same_assumption(const hl_assumption *a, const hl_assumption *b)
{
    return a->bound == b->bound && a->bits == b->bits && a->absent == b->absent && a->has_extremes == b->has_extremes &&
           a->group == b->group && a->at_group_start == b->at_group_start;
}

static hl_status build_program(const hl_kernel *kernel, hl_specialised *made)
{
    const hl_source *source = kernel->source;
    bool general = true;
    for (int slot = 0; slot < kernel->param_count; slot++)
        general &= same_assumption(&made->assumptions[slot], &(hl_assumption){0});
    if (general || !source->program) {
        made->program = source->program;
        return HL_OK;
    }
    hl_program *program;
    const hl_status status = hl_program_build(source->unit, made->assumptions, !source->options.no_checks, &program);
    if (status == HL_OK)
        made->program = program;
    /* The original file would have globals of its own, apart from the handle's. */
    if (status != HL_ERROR_ROUTE || source->function.global_count > 0)
        return status;
    made->declined = strdup(hl_last_error());
    return made->declined ? HL_OK : hl_fail(HL_ERROR_MEMORY, "out of memory for a message");
}

/* ---- The list ---- */

static void note_sizing_numbers(hl_kernel *kernel, const hl_program *program)
{
    for (int i = 0; i < kernel->array_count; i++) {
        const int array = kernel->arrays[i];
        for (int slot = 0; slot < kernel->param_count; slot++)
            kernel->operands[slot].gives_size |= hl_array_depends_on(&kernel->params[array], slot) ||
                                                 (program && hl_expression_reads(program->slots[array].reach, slot));
    }
}

/* Takes over one reference to `specialised`. */
static hl_status add_variant(hl_kernel *kernel, hl_specialised *specialised, hl_variant **variant)
{
    hl_variant *made = hl_memory_zeroed(sizeof *made + (size_t)kernel->param_count * sizeof(hl_length));
    hl_value *sample = hl_memory_zeroed(hl_most_slots(kernel) * sizeof *sample);
    if (!made || !sample) {
        free(made);
        free(sample);
        hl_specialised_release(kernel->source, specialised);
        return HL_ERROR_MEMORY;
    }
    note_sizing_numbers(kernel, specialised->program);
    made->sample = sample;
    made->specialised = specialised;
    made->program = specialised->program;
    made->next = kernel->variants;
    *variant = kernel->variants = made;
    return HL_OK;
}

static void remove_variant(hl_kernel *kernel, hl_variant **link)
{
    hl_variant *variant = *link;
    *link = variant->next;
    hl_variant_stop(variant);
    hl_specialised_release(kernel->source, variant->specialised);
    free(variant->sample);
    free(variant);
}

static void make_room(hl_kernel *kernel)
{
    int count = 0;
    hl_variant **oldest = NULL;
    for (hl_variant **link = &kernel->variants; *link; link = &(*link)->next, count++)
        if (*link != kernel->plain && *link != kernel->active)
            oldest = link;
    if (count >= MAX_VARIANTS && oldest)
        remove_variant(kernel, oldest);
}

static bool suits(const hl_kernel *kernel, const hl_specialised *specialised, bool misaligned)
{
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (!same_assumption(&kernel->assumptions[slot], &specialised->assumptions[slot]))
            return false;
    return specialised->misaligned == misaligned;
}

hl_status hl_variant_find(hl_kernel *kernel, bool misaligned, hl_variant **variant)
{
    for (hl_variant **link = &kernel->variants, *found; (found = *link); link = &found->next)
        if (suits(kernel, found->specialised, misaligned)) {
            *link = found->next;
            found->next = kernel->variants;
            *variant = kernel->variants = found;
            return HL_OK;
        }

    const size_t assumption_bytes = (size_t)kernel->param_count * sizeof(hl_assumption);
    hl_specialised *made = hl_memory_zeroed(sizeof *made + assumption_bytes);
    if (!made)
        return HL_ERROR_MEMORY;
    made->references = 1;
    made->misaligned = misaligned;
    memcpy(made->assumptions, kernel->assumptions, assumption_bytes);
    const hl_status status = build_program(kernel, made);
    if (status != HL_OK) {
        hl_specialised_release(kernel->source, made);
        return status;
    }
    make_room(kernel);
    return add_variant(kernel, made, variant);
}

void hl_variants_free(hl_kernel *kernel)
{
    while (kernel->variants)
        remove_variant(kernel, &kernel->variants);
    kernel->plain = kernel->active = NULL;
}

hl_status hl_kernel_unprepare(hl_kernel *kernel)
{
    HL_TRY(hl_state_fetch_all(kernel));
    hl_variants_free(kernel);
    kernel->route = HL_ROUTE_AUTO;
    kernel->changes = HL_MOVED | HL_RESIZED;
    return HL_OK;
}

/* ---- Clones ---- */

/* Activates the copy, if the variant has runners. */
static hl_status clone_variant(const hl_variant *variant, hl_kernel *clone, hl_variant **made)
{
    variant->specialised->references++;
    HL_TRY(add_variant(clone, variant->specialised, made));
    memcpy(clone->values, variant->sample, hl_most_slots(clone) * sizeof(hl_value));
    for (int slot = 0; slot < clone->param_count; slot++) {
        const hl_binding *binding = clone->operands[slot].binding;
        if (binding) {
            clone->values[slot].data = binding->data;
            if (clone->values[slot].bytes > binding->bytes)
                clone->values[slot].bytes = binding->bytes;
        }
    }
    /* A single runner is started by activating, which can fall back to the CPU. */
    if (variant->band_count > 1) {
        HL_TRY(hl_variant_adopt_call(clone, *made));
        for (int band = 0; band < variant->band_count; band++)
            HL_TRY(hl_variant_add_band(clone, *made, variant->bands[band], variant->sizes[band]));
        hl_variant_follow_size(clone, *made);
    }
    return variant->band_count ? hl_variant_activate(clone, *made) : HL_OK;
}

hl_status hl_variants_clone(const hl_kernel *kernel, hl_kernel *clone)
{
    hl_variant *active;
    if (kernel->plain)
        HL_TRY(clone_variant(kernel->plain, clone, &clone->plain));
    return kernel->active && kernel->active != kernel->plain ? clone_variant(kernel->active, clone, &active) : HL_OK;
}
