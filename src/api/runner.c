/* A variant's prepared routes: one for each band of sizes. */
#include "api/bundle.h"
#include "api/layout.h"
#include "api/routes.h"
#include "base/memory.h"
#include "cpu/original.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static hl_status start_program(const hl_kernel *kernel, const hl_variant *variant, const hl_value *sizes,
                               hl_runner *runner)
{
    const hl_options *options = &kernel->source->options;
    hl_binding **bindings = hl_memory_zeroed(hl_most_slots(kernel) * sizeof(hl_binding *));
    hl_value *largest = hl_memory_zeroed(hl_most_slots(kernel) * sizeof *largest);
    hl_status status = HL_ERROR_MEMORY;
    if (bindings && largest) {
        for (int slot = 0; slot < kernel->param_count; slot++)
            bindings[slot] = kernel->operands[slot].binding;
        hl_layout_largest(kernel, variant, largest);
        const int threads = hl_route_is_cpu(runner->route) ? options->threads : hl_source_threads(kernel->source);
        status = runner->row->prepare(&(hl_job){.program = variant->program,
                                                .bindings = bindings,
                                                .sample = sizes ? sizes : variant->sample,
                                                .largest = sizes ? sizes + hl_most_slots(kernel) : largest,
                                                .threads = threads,
                                                .max_cores = options->max_cores,
                                                .no_fma = options->no_fma,
                                                .staging_bytes = options->staging_bytes,
                                                .device = options->device,
                                                .deadline_ns = hl_source_deadline_ns(kernel->source),
                                                .prebuilt = hl_source_prebuilt(kernel->source),
                                                .for_auto = options->route == HL_ROUTE_AUTO},
                                      &runner->instance);
    }
    free((void *)bindings);
    free(largest);
    return status;
}

hl_status hl_runner_start(hl_kernel *kernel, const hl_variant *variant, hl_route route, const hl_value *sizes,
                          hl_runner *runner)
{
    const hl_specialised *specialised = variant->specialised;
    HL_TRY(hl_bundle_check_variant(kernel, variant));
    if (!hl_route_is_cpu(route) && !variant->program)
        return hl_specialised_refuse_devices(kernel->source, specialised);
    if (!hl_route_is_cpu(route) && specialised->misaligned)
        return hl_fail(HL_ERROR_ROUTE, "arrays of different alignments overlap, which only the CPU can take");
    const char *lack = hl_bundle_lacks(kernel, route, sizes ? sizes : variant->sample);
    if (lack)
        return hl_fail(HL_ERROR_ROUTE, "%s", lack);
    hl_runner made = {.row = variant->program ? hl_route_rows[route] : &hl_original_route, .route = route};
    HL_TRY(variant->program ? start_program(kernel, variant, sizes, &made)
                            : hl_source_load_original(kernel->source, route == HL_ROUTE_THREADS, &made.instance));
    *runner = made;
    return HL_OK;
}

void hl_runner_rest(const hl_runner *runner)
{
    if (runner->instance && runner->row->rest)
        runner->row->rest(runner->instance);
}

void hl_runner_stop(hl_runner *runner)
{
    if (runner->instance)
        runner->row->release(runner->instance);
    *runner = (hl_runner){0};
}

/* ---- Bands ---- */

hl_status hl_variant_add_band(hl_kernel *kernel, hl_variant *variant, hl_band band, const hl_value *sizes)
{
    const size_t bytes = 2 * hl_most_slots(kernel) * sizeof *sizes;
    hl_value *kept = sizes ? hl_memory_alloc(bytes) : NULL;
    if (sizes && !kept)
        return HL_ERROR_MEMORY;
    const hl_status status =
        hl_runner_start(kernel, variant, band.route, sizes, &variant->runners[variant->band_count]);
    if (status != HL_OK) {
        free(kept);
        return status;
    }
    variant->sizes[variant->band_count] = kept ? memcpy(kept, sizes, bytes) : NULL;
    variant->bands[variant->band_count] = band;
    hl_variant_enter_band(variant, variant->band_count++);
    return HL_OK;
}

hl_status hl_variant_start(hl_kernel *kernel, hl_variant *variant, hl_route route)
{
    return hl_variant_add_band(kernel, variant, (hl_band){.up_to_bytes = UINT64_MAX, .route = route}, NULL);
}

static void keep_bands(hl_variant *variant, int count)
{
    for (int band = count; band < variant->band_count; band++) {
        hl_runner_stop(&variant->runners[band]);
        free(variant->sizes[band]);
        variant->sizes[band] = NULL;
    }
    variant->band_count = count;
    variant->device_band = variant->device_band < count ? variant->device_band : 0;
}

hl_status hl_variant_reroute(hl_kernel *kernel, hl_variant *variant, uint64_t least_bytes, hl_route route)
{
    hl_runner runner;
    HL_TRY(hl_runner_start(kernel, variant, route, NULL, &runner));
    int kept = 0;
    for (uint64_t start = 0; start < least_bytes && kept < variant->band_count && kept < HL_MOST_BANDS - 1; kept++) {
        hl_band *band = &variant->bands[kept];
        band->up_to_bytes = MIN(band->up_to_bytes, least_bytes - 1);
        start = band->up_to_bytes + 1;
    }
    keep_bands(variant, kept);
    variant->runners[kept] = runner;
    variant->bands[kept] = (hl_band){.up_to_bytes = UINT64_MAX, .route = route};
    hl_variant_enter_band(variant, variant->band_count++);
    return HL_OK;
}

void hl_variant_rest(const hl_variant *variant)
{
    for (int band = 0; band < variant->band_count; band++)
        hl_runner_rest(&variant->runners[band]);
}

void hl_variant_rest_device(const hl_variant *variant)
{
    const hl_runner *runner = &variant->runners[variant->device_band];
    if (!hl_route_is_cpu(runner->route))
        hl_runner_rest(runner);
}

void hl_variant_enter_band(hl_variant *variant, int band)
{
    /* A resident kernel stays while calls visit the CPU, but two grids may not fit on the GPU together. */
    if (band != variant->device_band && !hl_route_is_cpu(variant->runners[band].route)) {
        hl_variant_rest_device(variant);
        variant->device_band = band;
    }
    variant->band = band;
    variant->runner = variant->runners[band];
}

void hl_variant_stop(hl_variant *variant)
{
    keep_bands(variant, 0);
    variant->band = 0;
    variant->runner = (hl_runner){0};
}
