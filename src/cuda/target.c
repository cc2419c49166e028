#include "cuda/target.h"

#include "cuda/compile.h"
#include "cuda/instance.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where one name covers several models, the smallest. */
static const struct {
    const char *name, *spelt;
} products[] = {{"t4", "sm_75:40"},    {"a100", "sm_80:108"}, {"a10", "sm_86:72"},   {"l4", "sm_89:58"},
                {"l40s", "sm_89:142"}, {"h100", "sm_90:132"}, {"h200", "sm_90:132"}, {"h100-pcie", "sm_90:114"}};

static const struct {
    int architecture, shared_kib;
    bool is_integrated;
} architectures[] = {{70, 96}, {72, 96, true}, {75, 64},   {80, 163},  {86, 99},  {87, 163, true},
                     {89, 99}, {90, 227},      {100, 227}, {103, 227}, {120, 99}, {121, 99, true}};

static hl_status refuse_name(const char *name)
{
    hl_set_error("there is no GPU target '%s'; there are native", name);
    for (size_t i = 0; i < HL_COUNT(products); i++)
        hl_set_error("%s, %s", hl_last_error(), products[i].name);
    hl_set_error("%s, and an architecture with its multiprocessors, such as sm_90:132; the architectures are",
                 hl_last_error());
    for (size_t i = 0; i < HL_COUNT(architectures); i++)
        hl_set_error("%s%s sm_%d", hl_last_error(), i ? "," : "", architectures[i].architecture);
    return HL_ERROR_USAGE;
}

hl_status hl_gpu_target_find(const char *name, const char *device, hl_gpu_target *target)
{
    if (strcmp(name, "native") == 0) {
        HL_TRY(hl_cuda_open_device(device));
        *target = hl_cuda_own_target();
        return HL_OK;
    }
    const char *spelt = name;
    for (size_t i = 0; i < HL_COUNT(products); i++)
        spelt = strcasecmp(name, products[i].name) == 0 ? products[i].spelt : spelt;
    int architecture = 0, multiprocessors = 0, length = 0;
    sscanf(spelt, "sm_%3d:%4d%n", &architecture, &multiprocessors, &length);
    for (size_t i = 0; !spelt[length] && multiprocessors > 0 && i < HL_COUNT(architectures); i++)
        if (architectures[i].architecture == architecture) {
            *target = (hl_gpu_target){.architecture = architecture,
                                      .multiprocessors = multiprocessors,
                                      .shared_bytes = architectures[i].shared_kib << 10,
                                      .is_integrated = architectures[i].is_integrated};
            return HL_OK;
        }
    return refuse_name(name);
}

hl_status hl_gpu_target_take_compiler(hl_gpu_target *target)
{
    HL_TRY(hl_cuda_open_compiler(target->architecture));
    target->cuda_major = hl_cuda.nvrtc_major;
    return HL_OK;
}

/* ---- Filling ---- */

/* Lists the other tunings that are worth having, unless `others` is NULL. */
static hl_status shelve(const hl_instance *instance, const hl_prebuilt *prebuilt, hl_tuning tuning, hl_tunings *others)
{
    const hl_layout_goal goal = hl_instance_goal(instance, prebuilt->sample, prebuilt->largest, (hl_extent){0}, tuning);
    hl_layout layout = {0};
    hl_blob cubin = {0};
    hl_status status = hl_layout_plan(&goal, &layout);
    if (status == HL_OK)
        status = hl_cuda_compile(&layout, instance->style.no_fma, instance->style.target, &cubin);
    if (status == HL_OK && others)
        *others = hl_tunings_with_own_code(&layout, prebuilt->sample);
    free(cubin.data);
    hl_layout_free(&layout);
    return status;
}

hl_status hl_gpu_target_fill(const hl_gpu_target *target, const hl_job *job, hl_route route)
{
    const hl_instance instance = hl_instance_for(job, route, target);
    hl_tunings others;
    HL_TRY(shelve(&instance, job->prebuilt, (hl_tuning){0}, &others));
    for (int i = 0; i < others.count; i++)
        HL_TRY(shelve(&instance, job->prebuilt, others.at[i], NULL));
    return HL_OK;
}

/* ---- Choosing ---- */

/* Machine code also runs on later architectures of the same generation. */
static bool runs_here(const hl_gpu_target *target)
{
    return target->architecture / 10 == hl_cuda.architecture / 10 && target->architecture <= hl_cuda.architecture &&
           target->multiprocessors <= hl_cuda.multiprocessors && target->shared_bytes <= hl_cuda.shared_bytes;
}

static hl_status refuse_gpu(const hl_prebuilt *prebuilt)
{
    hl_set_error("%s was built for", prebuilt->name);
    for (const hl_gpu_target *each = prebuilt->gpus; each < prebuilt->gpus + prebuilt->gpu_count; each++)
        hl_set_error("%s sm_%d:%d with %d KiB of shared memory,", hl_last_error(), each->architecture,
                     each->multiprocessors, each->shared_bytes >> 10);
    return hl_fail(HL_ERROR_ROUTE, "%s and this GPU is sm_%d:%d with %d KiB", hl_last_error(), hl_cuda.architecture,
                   hl_cuda.multiprocessors, hl_cuda.shared_bytes >> 10);
}

hl_status hl_gpu_target_choose(const hl_job *job, const hl_gpu_target **target)
{
    const hl_prebuilt *prebuilt = job->prebuilt;
    HL_TRY(hl_cuda_open_without_compiler(job->device));
    if (hl_cuda.launches_wait)
        return hl_fail(HL_ERROR_ROUTE, "a bundle's GPU code cannot run while CUDA_LAUNCH_BLOCKING is set");
    const hl_gpu_target *best = NULL;
    for (const hl_gpu_target *each = prebuilt->gpus; each < prebuilt->gpus + prebuilt->gpu_count; each++)
        if (runs_here(each) && (!best || each->multiprocessors > best->multiprocessors))
            best = each;
    if (!best)
        return refuse_gpu(prebuilt);
    if (best->cuda_major > hl_cuda.driver_version / 1000)
        return hl_fail(HL_ERROR_ROUTE,
                       "%s was built with NVRTC %d, and the driver is for CUDA %d; update the driver, or build with an "
                       "older NVRTC",
                       prebuilt->name, best->cuda_major, hl_cuda.driver_version / 1000);
    *target = best;
    return HL_OK;
}
