/* A kernel's code for one pattern of bound numbers, NULLs and overlaps; and state, as it moves between them. */
#ifndef HL_API_VARIANT_H
#define HL_API_VARIANT_H

#include "api/kernel.h"
#include "plan/table.h"

/* What clones share of a variant. */
typedef struct hl_specialised {
    atomic_int references;
    hl_program *program; /* NULL if it runs from the original file */
    char *declined;      /* and why */
    bool misaligned;     /* some group starts before its first array, to keep the others aligned */
    hl_assumption assumptions[];
} hl_specialised;

/* A prepared route. */
typedef struct hl_runner {
    const hl_route_row *row;
    void *instance; /* NULL for none */
    hl_route route;
} hl_runner;

/* How much of an array a variant uses. */
typedef struct hl_length {
    uint64_t bytes;
    bool guessed; /* nothing but the prepared length says that the array is this long */
} hl_length;

struct hl_variant {
    hl_runner runner; /* a copy of the one for the band that the last call fell in */
    const hl_program *program;
    hl_specialised *specialised;
    hl_variant *next;
    hl_value *sample;     /* the call that it is prepared for */
    uint64_t measurement; /* which of the kernel's its lengths follow */

    /* There are several bands only in the plain variant under `auto`, and none until it has a runner. */
    int band_count, band;
    int device_band; /* the last to be used whose route is not on the CPU */
    hl_band bands[HL_MOST_BANDS];
    hl_runner runners[HL_MOST_BANDS];
    hl_value *sizes[HL_MOST_BANDS]; /* what each was started with, or NULL */

    hl_length lengths[]; /* for each parameter */
};

/* A parameter brings at most two more slots: its extremes, or its share of a group. */
static inline size_t hl_most_slots(const hl_kernel *kernel)
{
    return 3 * (size_t)kernel->param_count;
}

static inline bool hl_variant_has_memory(const hl_kernel *kernel, const hl_variant *variant, int slot)
{
    return variant->program ? variant->program->slots[slot].in_memory : kernel->params[slot].in_memory;
}

static inline hl_direction hl_variant_direction(const hl_kernel *kernel, const hl_variant *variant, int slot)
{
    return variant->program                ? variant->program->slots[slot].direction
           : kernel->params[slot].is_const ? HL_IN
                                           : HL_INOUT;
}

void hl_specialised_release(const hl_source *source, hl_specialised *specialised);

/* The failure of a route off the CPU, where there is no program. */
hl_status hl_specialised_refuse_devices(const hl_source *source, const hl_specialised *specialised);

/* Finds the variant for `kernel->assumptions`, or builds its program. It may not have a runner yet. */
hl_status hl_variant_find(hl_kernel *kernel, bool misaligned, hl_variant **variant);

/* Gives `clone` the plain and the active variant of `kernel`. */
hl_status hl_variants_clone(const hl_kernel *kernel, hl_kernel *clone);

/* Frees them all, and with them any state that has not been fetched. */
void hl_variants_free(hl_kernel *kernel);

/* Leaves the kernel unprepared, with its state on the host. */
hl_status hl_kernel_unprepare(hl_kernel *kernel);

/* Takes `kernel->values` as the variant's sample, and readies the state for it. Runners can then be started. */
hl_status hl_variant_adopt_call(hl_kernel *kernel, hl_variant *variant);

/* `sizes` is a typical call and then the largest, with hl_most_slots() values each; or NULL for the variant's sample
 * and the largest call to expect. */
hl_status hl_runner_start(hl_kernel *kernel, const hl_variant *variant, hl_route route, const hl_value *sizes,
                          hl_runner *runner);
void hl_runner_rest(const hl_runner *runner);
void hl_runner_stop(hl_runner *runner);

/* Starts a runner for one more band, above the others. */
hl_status hl_variant_add_band(hl_kernel *kernel, hl_variant *variant, hl_band band, const hl_value *sizes);

/* Starts one runner for all sizes. */
hl_status hl_variant_start(hl_kernel *kernel, hl_variant *variant, hl_route route);

/* Gives calls of `least_bytes` or more to a new runner, which becomes the one in use. A failure changes nothing. */
hl_status hl_variant_reroute(hl_kernel *kernel, hl_variant *variant, uint64_t least_bytes, hl_route route);

/* The second leaves the workers spinning. */
void hl_variant_rest(const hl_variant *variant);
void hl_variant_rest_device(const hl_variant *variant);
void hl_variant_stop(hl_variant *variant);

/* What the bands go by. */
static inline uint64_t hl_call_bytes(const hl_kernel *kernel, const hl_value *values)
{
    uint64_t bytes = 0;
    for (int i = 0; i < kernel->unbound_array_count; i++)
        bytes += values[kernel->arrays[i]].bytes;
    return bytes;
}

void hl_variant_enter_band(hl_variant *variant, int band);

/* Makes `runner` the one for the call in `kernel->values`. */
static inline void hl_variant_follow_size(const hl_kernel *kernel, hl_variant *variant)
{
    if (variant->band_count < 2)
        return;
    const uint64_t bytes = hl_call_bytes(kernel, kernel->values);
    int band = 0;
    while (bytes > variant->bands[band].up_to_bytes)
        band++;
    if (band != variant->band)
        hl_variant_enter_band(variant, band);
}

/* Moves the state to `variant`, which gets a runner on the kernel's route if it has none. */
hl_status hl_variant_activate(hl_kernel *kernel, hl_variant *variant);

bool hl_kernel_has_state(const hl_kernel *kernel);

/* Brings the host's copy of a slot, or of every slot, up to date. */
hl_status hl_state_fetch(const hl_kernel *kernel, int slot);
hl_status hl_state_fetch_all(const hl_kernel *kernel);

/* Takes over `binding` as a slot's memory, or as new contents if it is the same one, and tells every runner. One that
 * fails is stopped, and any other state that cannot be fetched from it is lost until it is bound again. */
void hl_state_replace(hl_kernel *kernel, int slot, hl_binding *binding);

#endif
