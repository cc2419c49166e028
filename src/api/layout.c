#include "api/layout.h"

#include <inttypes.h>

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The short way for `x[n]`, where all is well. */
static inline bool measure_counted(hl_kernel *kernel, int slot)
{
    const hl_operand *operand = &kernel->operands[slot];
    if (operand->counter < 0 || kernel->given[operand->counter].bits > UINT32_MAX)
        return false;
    kernel->given[slot].bytes = kernel->given[operand->counter].bits * kernel->params[slot].about.element_size;
    return operand->shape.rank == HL_UNSIZED || operand->shape.bytes >= kernel->given[slot].bytes;
}

hl_status hl_layout_measure(hl_kernel *kernel)
{
    kernel->measurements++;
    for (int i = 0; i < kernel->array_count; i++) {
        const int slot = kernel->arrays[i];
        if (!measure_counted(kernel, slot))
            HL_TRY(hl_array_measure(kernel->source->unit, slot, &kernel->operands[slot].shape, kernel->given,
                                    &kernel->given[slot].bytes));
    }
    return HL_OK;
}

/* ---- Lengths ---- */

static hl_status trim_bare_pointer(const hl_kernel *kernel, const hl_program *program, int slot, hl_length *length)
{
    uint64_t reach = UINT64_MAX;
    const bool exact =
        program && hl_slot_reach(&program->slots[slot], kernel->given, &reach) && program->slots[slot].reach_is_exact;
    if (length->bytes == HL_UNKNOWN_BYTES)
        *length = (hl_length){.bytes = exact ? reach : kernel->operands[slot].largest.bytes, .guessed = !exact};
    if (exact && reach > length->bytes) {
        const ir_place place = hl_program_overrun(program, slot, kernel->given, length->bytes);
        const hl_param *param = &kernel->params[slot].about;
        return hl_fail(HL_ERROR_CHECK,
                       "%s:%d: subscript out of range of '%s', which has %" PRIu64 " elements and needs %" PRIu64,
                       place.file, place.line, param->name, length->bytes / param->element_size,
                       (reach + param->element_size - 1) / param->element_size);
    }
    if (program && program->slots[slot].reach_is_exact && !exact)
        return hl_fail(HL_ERROR_ARGUMENT, "the subscripts of '%s' overflow", kernel->params[slot].about.name);
    length->bytes = smaller(length->bytes, reach);
    return HL_OK;
}

static inline hl_status trim(const hl_kernel *kernel, hl_variant *variant)
{
    if (variant->measurement == kernel->measurements)
        return HL_OK;
    for (int i = 0; i < kernel->array_count; i++) {
        const int slot = kernel->arrays[i];
        variant->lengths[slot] = (hl_length){.bytes = kernel->given[slot].bytes};
        if (!kernel->params[slot].dims[0])
            HL_TRY(trim_bare_pointer(kernel, variant->program, slot, &variant->lengths[slot]));
    }
    variant->measurement = kernel->measurements;
    return HL_OK;
}

static inline hl_status fill_values(hl_kernel *kernel, hl_variant *variant)
{
    HL_TRY(trim(kernel, variant));
    for (int i = 0; i < kernel->array_count; i++) {
        const int slot = kernel->arrays[i];
        void *data = kernel->given[slot].data;
        kernel->values[slot] = (hl_value){.data = data, .bytes = data ? variant->lengths[slot].bytes : 0};
    }
    return HL_OK;
}

/* ---- NULL ---- */

static void assume_bindings(hl_kernel *kernel)
{
    for (int slot = 0; slot < kernel->param_count; slot++) {
        const hl_operand *operand = &kernel->operands[slot];
        const bool bound = operand->bound && kernel->source->program, in_memory = kernel->params[slot].in_memory;
        kernel->assumptions[slot] = (hl_assumption){.bound = bound,
                                                    .bits = bound && !in_memory ? kernel->given[slot].bits : 0,
                                                    .absent = bound && in_memory && !operand->binding,
                                                    .has_extremes = operand->has_extremes};
    }
}

/* An empty array may as well be NULL, unless the function looks. */
static bool null_matters(const hl_kernel *kernel, int slot)
{
    const hl_program *program = kernel->plain->program;
    return program && (program->slots[slot].compared || kernel->plain->lengths[slot].bytes > 0);
}

static void assume_nulls(hl_kernel *kernel)
{
    for (int i = 0; i < kernel->unbound_array_count; i++)
        kernel->assumptions[kernel->arrays[i]].absent = !kernel->given[kernel->arrays[i]].data;
}

/* ---- Overlap ---- */

/* Of two arrays that touch. The end of one may be compared with the start of the next, as in `p != end`. */
static bool conflict(const hl_kernel *kernel, const hl_program *program, int first, int second)
{
    const hl_slot *one = &program->slots[first], *other = &program->slots[second];
    const hl_value *a = &kernel->values[first], *b = &kernel->values[second];
    if (!a->data || !b->data)
        return false;
    if (one->compared && other->compared)
        return true;
    const bool share = larger(a->bits, b->bits) < smaller(a->bits + a->bytes, b->bits + b->bytes);
    return share && one->direction != HL_UNUSED && other->direction != HL_UNUSED &&
           (hl_writes(one->direction) || hl_writes(other->direction));
}

/* For now a group's number is one more than the slot of its first member. */
static void join(hl_kernel *kernel, int first, int second)
{
    hl_assumption *assumed = kernel->assumptions;
    const int a = assumed[first].group ? assumed[first].group : first + 1;
    const int b = assumed[second].group ? assumed[second].group : second + 1;
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (slot == first || slot == second || assumed[slot].group == a || assumed[slot].group == b)
            assumed[slot].group = a < b ? a : b;
}

static inline bool find_conflicts(hl_kernel *kernel, const hl_program *program, bool assume)
{
    bool found = false;
    for (int i = 1; i < kernel->unbound_array_count; i++)
        for (int j = 0; j < i; j++) {
            const int first = kernel->arrays[j], second = kernel->arrays[i];
            if (hl_arrays_touch(&kernel->values[first], &kernel->values[second]) &&
                conflict(kernel, program, first, second)) {
                found = true;
                if (assume)
                    join(kernel, first, second);
            }
        }
    return found;
}

/* Numbers the groups from 1, and fills their slots. */
static void cover_groups(hl_kernel *kernel)
{
    int count = 0;
    for (int slot = 0; slot < kernel->param_count; slot++) {
        hl_assumption *assumed = &kernel->assumptions[slot];
        if (!assumed->group)
            continue;
        const hl_value *member = &kernel->values[slot];
        const bool first = assumed->group == slot + 1;
        assumed->group = first ? ++count : kernel->assumptions[assumed->group - 1].group;
        hl_value *cover = &kernel->values[kernel->param_count + assumed->group - 1];
        if (first)
            *cover = *member;
        const uint64_t end = larger(cover->bits + cover->bytes, member->bits + member->bytes);
        cover->bits = smaller(cover->bits, member->bits);
        cover->bytes = end - cover->bits;
    }
}

static hl_value *cover_of(const hl_kernel *kernel, int slot)
{
    return &kernel->values[kernel->param_count + kernel->assumptions[slot].group - 1];
}

static uint64_t offset_in_group(const hl_kernel *kernel, int slot)
{
    return kernel->given[slot].bits - cover_of(kernel, slot)->bits;
}

/* The code counts on each offset being a multiple of its array's alignment. Returns whether some group had to start
 * before its first array for that: a route that copies groups would then write outside the caller's arrays. */
static bool align_groups(hl_kernel *kernel)
{
    bool misaligned = false;
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (kernel->assumptions[slot].group) {
            hl_value *cover = cover_of(kernel, slot);
            const uint64_t excess = cover->bits % kernel->params[slot].alignment;
            cover->bits -= excess;
            cover->bytes += excess;
            misaligned |= excess != 0;
        }
    return misaligned;
}

static hl_status arrange_groups(hl_kernel *kernel, hl_variant **variant)
{
    const hl_program *apart = (*variant)->program;
    find_conflicts(kernel, apart, true);
    cover_groups(kernel);
    const bool misaligned = align_groups(kernel);
    for (int slot = 0; slot < kernel->param_count; slot++)
        kernel->assumptions[slot].at_group_start =
            kernel->assumptions[slot].group && offset_in_group(kernel, slot) == 0;
    HL_TRY(hl_variant_find(kernel, misaligned, variant));
    if (!(*variant)->program)
        return HL_OK;

    /* Overlaps were found with the lengths so far. Only code that compares addresses can go further than those. */
    bool compares = false;
    for (int slot = 0; slot < kernel->param_count; slot++)
        compares |= kernel->assumptions[slot].group && apart->slots[slot].compared;
    HL_TRY(trim(kernel, *variant));
    for (int i = 0; i < kernel->array_count; i++) {
        const int slot = kernel->arrays[i];
        hl_value *value = &kernel->values[slot];
        if (kernel->assumptions[slot].group)
            value->bits = offset_in_group(kernel, slot);
        else if (value->data && (compares || (*variant)->lengths[slot].bytes < value->bytes))
            value->bytes = (*variant)->lengths[slot].bytes;
    }
    return HL_OK;
}

/* ---- The call ---- */

__attribute__((noinline)) static hl_status arrange_unusual(hl_kernel *kernel, bool with_nulls, hl_variant **variant)
{
    assume_bindings(kernel);
    if (with_nulls) {
        assume_nulls(kernel);
        HL_TRY(hl_variant_find(kernel, false, variant));
        HL_TRY(fill_values(kernel, *variant));
    }
    if ((*variant)->program && find_conflicts(kernel, (*variant)->program, false))
        return arrange_groups(kernel, variant);
    return HL_OK;
}

static inline void give_extremes(hl_kernel *kernel, const hl_program *program)
{
    for (int slot = 0; program && program->slot_count > kernel->param_count && slot < kernel->param_count; slot++)
        for (int i = 0; i < 2 && program->slots[slot].extremes; i++)
            kernel->values[program->slots[slot].extremes + i] = (hl_value){.bits = kernel->operands[slot].extremes[i]};
}

hl_status hl_layout_arrange(hl_kernel *kernel, hl_variant **variant)
{
    if (!kernel->plain) {
        assume_bindings(kernel);
        HL_TRY(hl_variant_find(kernel, false, &kernel->plain));
    }
    *variant = kernel->plain;
    HL_TRY(fill_values(kernel, *variant));

    bool with_nulls = false;
    for (int i = 0; i < kernel->unbound_array_count; i++) {
        const int slot = kernel->arrays[i];
        const hl_unit_param *param = &kernel->params[slot];
        if (!kernel->given[slot].data)
            with_nulls |= null_matters(kernel, slot);
        else if (kernel->given[slot].bits & (param->alignment - 1) && kernel->values[slot].bytes > 0)
            return hl_fail(HL_ERROR_ARGUMENT, "'%s' is at %p, and must be aligned to %zu bytes", param->about.name,
                           kernel->given[slot].data, param->alignment);
    }
    if (with_nulls || ((*variant)->program && find_conflicts(kernel, (*variant)->program, false)))
        HL_TRY(arrange_unusual(kernel, with_nulls, variant));
    give_extremes(kernel, (*variant)->program);
    return HL_OK;
}

bool hl_layout_move(hl_kernel *kernel)
{
    const hl_variant *plain = kernel->plain;
    hl_value *values = kernel->values;
    const int *arrays = kernel->arrays, count = kernel->unbound_array_count;
    for (int i = 0; i < count; i++) {
        const int slot = arrays[i];
        const hl_value moved = {.bits = kernel->given[slot].bits, .bytes = plain->lengths[slot].bytes};
        if (!moved.data || moved.bits & (kernel->params[slot].alignment - 1))
            return false;
        values[slot] = moved;
        for (int j = 0; j < i; j++)
            if (hl_arrays_touch(&values[arrays[j]], &moved) && plain->program &&
                conflict(kernel, plain->program, arrays[j], slot))
                return false;
    }
    return true;
}

void hl_layout_largest(const hl_kernel *kernel, const hl_variant *variant, hl_value *largest)
{
    const hl_program *program = variant->program;
    for (int slot = 0; slot < program->slot_count; slot++)
        largest[slot] = variant->sample[slot];
    if (!kernel->has_largest)
        return;
    for (int i = 0; i < kernel->unbound_count; i++)
        if (!kernel->params[kernel->unbound[i]].in_memory)
            largest[kernel->unbound[i]].bits = kernel->operands[kernel->unbound[i]].largest.bits;

    for (int i = 0; i < kernel->array_count; i++) {
        const int slot = kernel->arrays[i];
        const hl_assumption *assumed = &variant->specialised->assumptions[slot];
        uint64_t bytes = kernel->operands[slot].largest.bytes, reach;
        if (assumed->absent)
            continue;
        if (hl_slot_reach(&program->slots[slot], largest, &reach))
            bytes = smaller(bytes, reach);
        if (kernel->operands[slot].binding)
            bytes = smaller(bytes, kernel->operands[slot].binding->bytes);
        largest[slot].bytes = larger(largest[slot].bytes, bytes);
        if (assumed->group) {
            hl_value *cover = &largest[kernel->param_count + assumed->group - 1];
            cover->bytes = larger(cover->bytes, largest[slot].bits + bytes);
        }
    }
}
