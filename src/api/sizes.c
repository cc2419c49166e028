#include "api/sizes.h"

#include "api/bundle.h"
#include "api/layout.h"
#include "api/number.h"
#include "base/memory.h"
#include "route/devices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Below this, overlap has too little to hide. */
enum { FEWEST_STREAMED_BYTES = 512 << 10 };

#define MOST_BYTES ((uint64_t)1 << 40)

/* A call may touch little of its arrays, so its time sets no limit on the memory that their copies take. */
#define MOST_BYTES_TO_RUN ((uint64_t)1 << 30)

/* ---- One call ---- */

static bool is_parallel(const hl_kernel *kernel, const hl_variant *variant)
{
    if (variant->program)
        return variant->program->parallel;
    if (kernel->source->options.reference)
        return false;
    static const char directive[] = "#pragma omp ";
    for (const char *at = kernel->source->text.data; (at = strstr(at, directive)); at++)
        if (memmem(at, strcspn(at, "\n"), "parallel", strlen("parallel")))
            return true;
    return kernel->source->inputs != NULL;
}

const char *hl_route_excluded(const hl_kernel *kernel, const hl_variant *variant, hl_route route,
                              const hl_value *values)
{
    /* For the original file, the route itself gives the better reason. */
    if (route == HL_ROUTE_SERIAL || (!variant->program && !hl_route_is_cpu(route)))
        return NULL;
    if (!is_parallel(kernel, variant))
        return "not tried: no loop runs in parallel";
    if (route == HL_ROUTE_RESIDENT && kernel->source->options.no_resident)
        return "not tried: the options forbid it";
    if (route == HL_ROUTE_OPENCL && !kernel->source->options.device && !hl_opencl_may_contend())
        return "not tried: no GPU is seen that CUDA does not serve";
    const char *lack = hl_bundle_lacks(kernel, route, values);
    if (!hl_route_is_chunked(route))
        return lack;
    const hl_chunking *chunking = &variant->program->chunking;
    if (chunking->declined || lack)
        return chunking->declined ? chunking->declined : lack;
    uint64_t bytes = 0;
    for (int i = 0; i < chunking->stream_count; i++)
        bytes += values[chunking->streams[i].slot].bytes;
    return bytes < FEWEST_STREAMED_BYTES ? "not tried: the loop's arrays are under 512 KiB" : NULL;
}

static hl_load weigh(const hl_kernel *kernel, const hl_program *program, const hl_value *values, int cores)
{
    const hl_work work = hl_program_work(program, values);
    hl_load load = {.effort = hl_program_effort(program, values),
                    .phases = work.phases,
                    .widest = work.widest,
                    .team = (int)fmin(hl_program_tiles(program, values, kernel->source->options.threads, cores), cores),
                    .rate_hz = kernel->hints.rate_hz};
    for (int slot = 0; slot < program->slot_count; slot++) {
        const hl_slot *about = &program->slots[slot];
        const double bytes = about->in_memory && about->direction != HL_UNUSED ? (double)values[slot].bytes : 0;
        load.bound_bytes += about->bound ? bytes : 0;
        load.in_bytes += !about->bound && about->direction != HL_OUT ? bytes : 0;
        load.out_bytes += !about->bound && hl_writes(about->direction) ? bytes : 0;
    }
    return load;
}

/* The caller never made this call, so only checks and loops of known length make it safe. */
static bool can_run(const hl_program *program, const hl_rung *rung)
{
    const hl_effort *effort = &rung->load.effort;
    return program->checked && !effort->unbounded && !effort->may_not_end && rung->bytes <= MOST_BYTES_TO_RUN;
}

static hl_rung describe(const hl_kernel *kernel, const hl_variant *variant, const hl_value *values, int cores)
{
    hl_rung rung = {.bytes = hl_call_bytes(kernel, values), .load = {.team = cores}};
    if (variant->program)
        rung.load = weigh(kernel, variant->program, values, cores);
    for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++)
        rung.applies[route] = route != HL_ROUTE_GPU_SERIAL && (variant->program || hl_route_is_cpu(route)) &&
                              !hl_route_excluded(kernel, variant, route, values);
    rung.applies[HL_ROUTE_THREADS] &= rung.load.team > 1;
    /* With no parallel loop there is nothing to compare `serial` with. */
    rung.can_run = variant->program && variant->program->parallel && can_run(variant->program, &rung);
    return rung;
}

/* ---- Other sizes ---- */

/* The calls in which each number is the sample's times a factor to the power of its own exponent. */
typedef struct line {
    const hl_kernel *kernel;
    const hl_variant *variant;
    double *exponents;
} line;

static bool sets_size(const hl_kernel *kernel, const hl_value *sample, int slot)
{
    const hl_unit_param *param = &kernel->params[slot];
    return !param->in_memory && hl_type_is_integer(param->about.type) && kernel->operands[slot].gives_size &&
           (int64_t)sample[slot].bits > 0;
}

static bool measure_array(const line *l, int slot, hl_value *values)
{
    const hl_kernel *kernel = l->kernel;
    const hl_operand *operand = &kernel->operands[slot];
    const hl_slot *about = &l->variant->program->slots[slot];
    uint64_t *bytes = &values[slot].bytes;
    uint64_t reach;
    if (!about->in_memory)
        return true;
    if (kernel->params[slot].dims[0]) {
        const hl_shape *shape = operand->bound ? &operand->shape : &(hl_shape){.rank = HL_UNSIZED};
        if (hl_array_measure(kernel->source->unit, slot, shape, values, bytes) != HL_OK)
            return false;
    } else if (hl_slot_reach(about, values, &reach)) {
        const uint64_t room =
            operand->binding ? operand->binding->bytes : (uint64_t)fmax((double)*bytes, (double)operand->largest.bytes);
        *bytes = about->reach_is_exact || reach < room ? reach : room;
    } else if (about->reach_is_exact) {
        return false;
    }
    /* An array that is empty in the sample has nothing to repeat. */
    return *bytes <= (operand->binding ? operand->binding->bytes : l->variant->sample[slot].bytes ? MOST_BYTES : 0);
}

/* False if there is no such call. */
static bool resize(const line *l, double factor, hl_value *values)
{
    const hl_kernel *kernel = l->kernel;
    memcpy(values, l->variant->sample, hl_most_slots(kernel) * sizeof *values);
    for (int slot = 0; slot < kernel->param_count; slot++) {
        if (l->exponents[slot] == 0)
            continue;
        const double number = round((double)values[slot].bits * pow(factor, l->exponents[slot]));
        const hl_arg arg = hl_real(number);
        if (number < 1 || hl_number_convert(&kernel->params[slot].about, &arg, &values[slot].bits) != HL_OK)
            return false;
    }
    for (int i = 0; i < kernel->array_count; i++)
        if (!measure_array(l, kernel->arrays[i], values))
            return false;
    return true;
}

/* Towards the largest call, if that has larger sizes. Returns the factor that reaches it. */
static double aim_at_largest(const line *l, const hl_value *largest, int *number)
{
    const hl_kernel *kernel = l->kernel;
    const hl_value *sample = l->variant->sample;
    double most = 1;
    for (int i = 0; i < kernel->unbound_count; i++) {
        const int slot = kernel->unbound[i];
        if (!sets_size(kernel, sample, slot) || (int64_t)largest[slot].bits <= (int64_t)sample[slot].bits)
            continue;
        const double ratio = (double)largest[slot].bits / (double)sample[slot].bits;
        l->exponents[slot] = log(ratio);
        *number = ratio > most ? slot : *number;
        most = fmax(most, ratio);
    }
    for (int slot = 0; most > 1 && slot < kernel->param_count; slot++)
        l->exponents[slot] /= log(most);
    return most;
}

/* By what factor doubling or else halving the numbers changes the bytes. */
static double growth(const line *l, hl_value *scratch)
{
    const double bytes = (double)hl_call_bytes(l->kernel, l->variant->sample) + 1;
    if (resize(l, 2, scratch))
        return ((double)hl_call_bytes(l->kernel, scratch) + 1) / bytes;
    return resize(l, 0.5, scratch) ? bytes / ((double)hl_call_bytes(l->kernel, scratch) + 1) : 1;
}

/* Along the one number that changes the bytes most; of those that do so about alike, the first. */
static void aim_by_signature(const line *l, hl_value *scratch, int *number)
{
    double most = 1;
    for (int i = 0; i < l->kernel->unbound_count; i++) {
        const int slot = l->kernel->unbound[i];
        if (!sets_size(l->kernel, l->variant->sample, slot))
            continue;
        l->exponents[slot] = 1;
        const double factor = growth(l, scratch);
        l->exponents[slot] = 0;
        if (factor > (*number < 0 ? 1 : 1.1 * most)) {
            most = factor;
            *number = slot;
        }
    }
    if (*number >= 0)
        l->exponents[*number] = 1;
}

/* Whether the bytes of a call say what its sizes are. */
static bool has_one_dimension(const hl_kernel *kernel, const hl_program *program)
{
    int numbers = 0;
    for (int i = 0; i < kernel->unbound_count; i++) {
        const int slot = kernel->unbound[i];
        const hl_unit_param *param = &kernel->params[slot];
        numbers += !param->in_memory && kernel->operands[slot].gives_size;
        if (param->about.rank > 0 && !param->dims[0] && !program->slots[slot].reach_is_exact)
            return false;
    }
    return numbers == 1;
}

static hl_value *next_values(hl_sizes *sizes)
{
    return sizes->values + (size_t)sizes->ladder.count * sizes->stride;
}

/* Passes over a call that is no larger than the last rung, or that is not under `below` bytes. */
static void add_rung(const line *l, hl_sizes *sizes, double factor, uint64_t below, int cores)
{
    hl_ladder *ladder = &sizes->ladder;
    hl_value *values = next_values(sizes);
    if (ladder->count == HL_MOST_RUNGS || !resize(l, factor, values))
        return;
    const uint64_t bytes = hl_call_bytes(l->kernel, values);
    if (bytes < below && (ladder->count == 0 || bytes > ladder->rungs[ladder->count - 1].bytes))
        ladder->rungs[ladder->count++] = describe(l->kernel, l->variant, values, cores);
}

static void add_sample(const line *l, hl_sizes *sizes, int cores)
{
    hl_ladder *ladder = &sizes->ladder;
    memcpy(next_values(sizes), l->variant->sample, sizes->stride * sizeof(hl_value));
    ladder->top = ladder->sample = ladder->count++;
    ladder->rungs[ladder->sample] = describe(l->kernel, l->variant, l->variant->sample, cores);
}

static void climb(const line *l, hl_sizes *sizes, double top_factor, int cores)
{
    hl_ladder *ladder = &sizes->ladder;
    const double step = pow(2, 1 / fmax(round(log2(growth(l, sizes->values))), 1));
    for (int down = HL_MOST_RUNGS / 2; down > 0; down--)
        add_rung(l, sizes, pow(step, -down), hl_call_bytes(l->kernel, l->variant->sample), cores);
    add_sample(l, sizes, cores);
    for (int up = 1; pow(step, up + 0.5) < top_factor && ladder->count < HL_MOST_RUNGS - 1; up++)
        add_rung(l, sizes, pow(step, up), UINT64_MAX, cores);
    add_rung(l, sizes, top_factor, UINT64_MAX, cores);
    ladder->top = ladder->count - 1;
    for (int up = 1; up < HL_MOST_RUNGS; up++)
        add_rung(l, sizes, top_factor * pow(step, up), UINT64_MAX, cores);
}

static void fill(const line *l, hl_sizes *sizes, int cores, bool one_size)
{
    const hl_kernel *kernel = l->kernel;
    const hl_program *program = l->variant->program;
    hl_ladder *ladder = &sizes->ladder;
    double top_factor = 1;
    sizes->number = -1;
    if (program && l->variant == kernel->plain && !one_size) {
        hl_layout_largest(kernel, l->variant, sizes->values);
        top_factor = aim_at_largest(l, sizes->values, &sizes->number);
        if (sizes->number < 0)
            aim_by_signature(l, sizes->values, &sizes->number);
    }
    if (sizes->number < 0) {
        add_sample(l, sizes, cores);
        return;
    }
    climb(l, sizes, top_factor, cores);
    /* State lives on one device, and a limit on staging memory is for the whole handle. */
    ladder->stays = hl_kernel_has_state(kernel) || kernel->source->options.staging_bytes;
    ladder->is_complete = !ladder->stays && has_one_dimension(kernel, program);
}

hl_sizes *hl_sizes_make(const hl_kernel *kernel, const hl_variant *variant, int cores, bool one_size)
{
    const size_t stride = hl_most_slots(kernel);
    hl_sizes *sizes = hl_memory_zeroed(sizeof *sizes + HL_MOST_RUNGS * stride * sizeof(hl_value));
    double *exponents = hl_memory_zeroed((size_t)kernel->param_count * sizeof *exponents);
    if (sizes && exponents) {
        sizes->stride = stride;
        fill(&(line){kernel, variant, exponents}, sizes, cores, one_size);
    } else {
        free(sizes);
        sizes = NULL;
    }
    free(exponents);
    return sizes;
}
