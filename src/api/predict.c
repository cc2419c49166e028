/* What a profile predicts for a prepared kernel. Nothing here runs it. */
#include "api/sizes.h"
#include "pool/cores.h"

#include <math.h>
#include <stdlib.h>

static hl_status size_up(const hl_kernel *kernel, const hl_profile *profile, bool one_size, hl_sizes **sizes)
{
    const hl_variant *variant = kernel->active;
    const int limit = kernel->source->options.max_cores;
    if (!variant)
        return hl_fail(HL_ERROR_USAGE, "%s has no predictions until it is prepared", kernel->source->function.name);
    if (!variant->program)
        return hl_fail(HL_ERROR_ROUTE, "it runs from the original file, whose work cannot be counted");
    const int cores = (int)fmin(profile->machine.cores, limit ? limit : HL_MAX_TEAM);
    *sizes = hl_sizes_make(kernel, variant, cores, one_size);
    return *sizes ? HL_OK : HL_ERROR_MEMORY;
}

static hl_status predict(const hl_kernel *kernel, const hl_profile *profile, hl_route route, hl_prediction *prediction)
{
    if (!profile || !prediction || route == HL_ROUTE_AUTO || (unsigned)route >= HL_ROUTE_COUNT)
        return hl_fail(HL_ERROR_USAGE, "a prediction needs a profile, a route other than auto, and a place to go");
    hl_sizes *sizes;
    HL_TRY(size_up(kernel, profile, true, &sizes));
    *prediction = hl_model_predict(profile, route, &sizes->ladder.rungs[0].load);
    free(sizes);
    const char *declined = kernel->active->program->chunking.declined;
    if (hl_route_is_chunked(route) && declined)
        return hl_fail(HL_ERROR_ROUTE, "%s", declined);
    return prediction->total_us > 0
               ? HL_OK
               : hl_fail(HL_ERROR_ROUTE, "the profile has no figures for %s", hl_route_name(route));
}

hl_status hl_kernel_predict(hl_kernel *kernel, const hl_profile *profile, hl_route route, hl_prediction *prediction)
{
    HL_TRY(hl_kernel_enter(kernel));
    return hl_kernel_leave(kernel, predict(kernel, profile, route, prediction));
}

static uint64_t between(uint64_t low, uint64_t high, double share)
{
    return low + (uint64_t)ceil(share * (double)(high - low));
}

static hl_status find_break_even(const hl_kernel *kernel, const hl_profile *profile, hl_break_even *point)
{
    if (!profile || !point)
        return hl_fail(HL_ERROR_USAGE, "a break-even point needs a profile, and a place to go");
    hl_prediction on_gpu;
    HL_TRY(predict(kernel, profile, HL_ROUTE_SERIAL, &on_gpu));
    if (predict(kernel, profile, HL_ROUTE_LAUNCH, &on_gpu) != HL_OK)
        return hl_fail(HL_ERROR_ROUTE, "the profile has no figures for a GPU");
    hl_sizes *sizes;
    HL_TRY(size_up(kernel, profile, false, &sizes));
    double position = 0;
    *point = (hl_break_even){.route = hl_table_break_even(&sizes->ladder, profile, &position)};
    const int below = (int)position, above = (int)ceil(position), number = sizes->number;
    if (number >= 0)
        point->number = kernel->params[number].about.name;
    if (point->route != HL_ROUTE_AUTO) {
        point->bytes = between(sizes->ladder.rungs[below].bytes, sizes->ladder.rungs[above].bytes, position - below);
        if (number >= 0)
            point->value = between(hl_sizes_at(sizes, below)[number].bits, hl_sizes_at(sizes, above)[number].bits,
                                   position - below);
    }
    free(sizes);
    return HL_OK;
}

hl_status hl_kernel_break_even(hl_kernel *kernel, const hl_profile *profile, hl_break_even *point)
{
    HL_TRY(hl_kernel_enter(kernel));
    return hl_kernel_leave(kernel, find_break_even(kernel, profile, point));
}
