#include "api/recall.h"

#include "api/bundle.h"
#include "api/machine.h"
#include "api/number.h"
#include "cuda/pinned.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct errand {
    hl_heap heap;
    const hl_occasion *occasion;
    const hl_findings *to_store;
    hl_blob found;
} errand;

static void describe_calls(hl_heap *heap, const hl_occasion *occasion, hl_text *text)
{
    const hl_ladder *ladder = occasion->ladder;
    hl_text_add(heap, text, "rungs %d %d %d %d\n", ladder->sample, ladder->top, ladder->is_complete, ladder->stays);
    for (const hl_rung *rung = ladder->rungs; rung < ladder->rungs + ladder->count; rung++) {
        /* Which routes apply changes with the devices that are seen. */
        for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++)
            hl_text_add(heap, text, "%d", rung->applies[route]);
        hl_text_add(heap, text, " %d %" PRIu64 " %a %a\n", rung->can_run, rung->bytes, hl_load_size(&rung->load),
                    rung->load.bound_bytes);
    }

    const hl_kernel *kernel = occasion->kernel;
    for (int slot = 0; slot < kernel->param_count; slot++) {
        const hl_assumption *assumed = &occasion->variant->specialised->assumptions[slot];
        const hl_unit_param *param = &kernel->params[slot];
        const hl_value *value = &occasion->variant->sample[slot];
        /* Where the count of work is a guess, any integer may be what sets it. */
        const bool counts = !param->in_memory && hl_type_is_integer(param->about.type) &&
                            (kernel->operands[slot].gives_size || ladder->rungs[ladder->sample].load.effort.guessed);
        const bool pinned = param->in_memory && hl_pinned_find(kernel->given[slot].data, kernel->given[slot].bytes);
        hl_text_add(heap, text, "%d %" PRIu64 " %d %d %d %d\n", assumed->bound, counts ? value->bits : assumed->bits,
                    assumed->absent, assumed->group, occasion->variant->specialised->misaligned, pinned);
    }
}

static void run_errand(void *context)
{
    errand *e = context;
    const hl_kernel *kernel = e->occasion->kernel;
    const hl_options *options = &kernel->source->options;
    hl_machine_profile here;
    hl_machine_describe(&here);
    hl_text text = {0};
    hl_text_add(&e->heap, &text, "plan %zu\n%g cores\noptions %d %d %d %d %zu %d %d\nhints %a %a\n",
                sizeof(hl_findings), here.cores, options->threads, options->max_cores, options->no_checks,
                options->no_fma, options->staging_bytes, options->no_resident, options->p99, kernel->hints.rate_hz,
                kernel->hints.seconds);
    hl_text_add(&e->heap, &text, "device %s\n", options->device ? options->device : "");
    hl_text_add(&e->heap, &text, "deadline %a\n", options->deadline_seconds);
    if (hl_source_prebuilt(kernel->source))
        hl_text_add(&e->heap, &text, "bundle %" PRIx64 "\n", kernel->source->bundle->archive.checksum);
    /* These say which compilers and drivers are found, and how much of the GPU they get. */
    static const char *const variables[] = {"CC", "LD_LIBRARY_PATH", "CUDA_LAUNCH_BLOCKING",
                                            "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"};
    for (size_t i = 0; i < HL_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        hl_text_add(&e->heap, &text, "%s\n", value ? value : "");
    }
    describe_calls(&e->heap, e->occasion, &text);

    const char *const key[] = {text.at,
                               here.cpu,
                               here.gpu_stamp,
                               e->occasion->profile,
                               kernel->source->function.name,
                               kernel->source->text.data,
                               NULL};
    if (e->to_store)
        hl_cache_put(key, &(hl_blob){(void *)e->to_store, sizeof *e->to_store});
    else
        hl_cache_find(key, &e->found);
}

/* Failing only costs time. */
static void run(errand *e)
{
    (void)hl_heap_run(&e->heap, run_errand, e);
    hl_heap_free(&e->heap);
}

bool hl_findings_recall(const hl_occasion *occasion, hl_findings *findings)
{
    errand e = {.occasion = occasion};
    run(&e);
    const bool found = e.found.data && e.found.bytes == sizeof *findings;
    if (found)
        memcpy(findings, e.found.data, sizeof *findings);
    free(e.found.data);
    return found;
}

void hl_findings_store(const hl_occasion *occasion, const hl_findings *findings)
{
    run(&(errand){.occasion = occasion, .to_store = findings});
}
