#include "cuda/copier.h"

#include "cuda/memory.h"
#include "pool/patience.h"

#include <stdlib.h>

enum { PATIENCE_NS = 2000000 };

/* STARTED + k is on stream k. A FAILED errand is as good as a late one. */
enum { IDLE, ASKED, FAILED, STARTED };

hl_status hl_copier_open(hl_copier *copier, size_t landing_bytes, int threads)
{
    copier->errands = hl_memory_zeroed((size_t)threads * sizeof *copier->errands);
    if (!copier->errands)
        return HL_ERROR_MEMORY;
    for (size_t i = 0; i < HL_COUNT(copier->streams); i++)
        HL_TRY(hl_cuda_stream_create(&copier->streams[i]));
    return hl_cuda_allocate(landing_bytes, &copier->landing);
}

void hl_copier_close(hl_copier *copier)
{
    for (size_t i = 0; i < HL_COUNT(copier->streams); i++)
        if (copier->streams[i])
            hl_cuda.cuStreamDestroy(copier->streams[i]);
    hl_cuda_free(copier->landing);
    free(copier->errands);
}

static bool start_errands(const hl_copier *copier, int threads, int stream)
{
    bool any = false;
    for (hl_errand *errand = copier->errands; errand < copier->errands + threads; errand++) {
        /* Acquire: pairs with the release in hl_errand_run(). */
        if (atomic_load_explicit(&errand->state, memory_order_acquire) != ASKED)
            continue;
        const cu_result result =
            hl_cuda.cuMemcpyHtoDAsync(errand->to, errand->from, errand->bytes, copier->streams[stream]);
        atomic_store_explicit(&errand->state, result == CU_SUCCESS ? STARTED + stream : FAILED, memory_order_relaxed);
        any = true;
    }
    return any;
}

static void finish_errands(const hl_copier *copier, int threads, int stream)
{
    const int outcome = hl_cuda.cuStreamSynchronize(copier->streams[stream]) == CU_SUCCESS ? IDLE : FAILED;
    for (hl_errand *errand = copier->errands; errand < copier->errands + threads; errand++)
        if (atomic_load_explicit(&errand->state, memory_order_relaxed) == STARTED + stream)
            /* Release: pairs with the acquire in is_idle(). */
            atomic_store_explicit(&errand->state, outcome, memory_order_release);
}

void hl_copier_work(const hl_copier *copier, int threads, const atomic_int *finished)
{
    const bool entered = hl_cuda_enter_quietly() == CU_SUCCESS;
    hl_patience patience = {0};
    bool running = false;
    for (int stream = 0; running || *finished < threads; stream ^= 1) {
        const bool started = entered && start_errands(copier, threads, stream);
        if (running)
            finish_errands(copier, threads, stream ^ 1);
        if ((running = started))
            patience = (hl_patience){0};
        else
            hl_keep_waiting(&patience);
    }
    for (int i = 0; i < threads; i++)
        copier->errands[i].state = IDLE;
    if (entered)
        hl_cuda_leave();
}

static bool is_idle(const hl_errand *errand)
{
    /* Acquire: pairs with the release in finish_errands(). */
    return atomic_load_explicit(&errand->state, memory_order_acquire) == IDLE;
}

bool hl_errand_run(hl_errand *errand, cu_pointer to, const void *from, size_t bytes)
{
    if (!is_idle(errand))
        return false;
    errand->to = to;
    errand->from = from;
    errand->bytes = bytes;
    /* Release: pairs with the acquire in start_errands(). */
    atomic_store_explicit(&errand->state, ASKED, memory_order_release);
    for (hl_patience patience = {0}; !is_idle(errand);)
        if (hl_spin_once(&patience) > PATIENCE_NS)
            return false;
    return true;
}
