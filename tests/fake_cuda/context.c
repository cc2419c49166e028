/* Each thread's stack of contexts, and its capture mode. Only the primary context does any work. */
#include "driver.h"

enum { DEEPEST = 16, CAPTURE_GLOBAL = 0, CAPTURE_RELAXED = 2 };

/* Their addresses are their handles. */
static bool has_primary, has_other;

static _Thread_local bool *stack[DEEPEST];
static _Thread_local int depth, capture_mode;

static const stream *capturing;
static bool capture_is_spoiled;

static bool *current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

bool in_primary_context(void)
{
    return current() == &has_primary;
}

static CUresult push(bool *context)
{
    REQUIRE((context == &has_primary || context == &has_other) && *context, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(depth < DEEPEST, CUDA_ERROR_INVALID_VALUE);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxRetain(void **context, int device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(is_device(device), CUDA_ERROR_INVALID_DEVICE);
    has_primary = true;
    *context = &has_primary;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxCreate_v2(void **context, unsigned flags, int device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(is_device(device) && !flags && !has_other, CUDA_ERROR_INVALID_VALUE);
    has_other = true;
    *context = &has_other;
    return push(&has_other);
}

EXPORT CUresult cuCtxPushCurrent_v2(void *context)
{
    ENTER(NEEDS_INIT);
    return push(context);
}

EXPORT CUresult cuCtxPopCurrent_v2(void **context)
{
    ENTER_TO_FREE(NEEDS_INIT);
    REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (context)
        *context = current();
    depth--;
    return entered;
}

EXPORT CUresult cuCtxGetCurrent(void **context)
{
    ENTER(NEEDS_INIT);
    *context = current();
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxSynchronize(void)
{
    ENTER(NEEDS_NO_CAPTURE);
    stream_wait(NULL);
    return sticky_error;
}

/* ---- Captures: one at a time, in the default mode, and they record nothing ---- */

bool spoils_capture(void)
{
    const bool spoils = capturing && capture_mode == CAPTURE_GLOBAL;
    capture_is_spoiled |= spoils;
    return spoils;
}

EXPORT CUresult cuThreadExchangeStreamCaptureMode(int *mode)
{
    ENTER(NEEDS_INIT);
    REQUIRE(*mode >= CAPTURE_GLOBAL && *mode <= CAPTURE_RELAXED, CUDA_ERROR_INVALID_VALUE);
    const int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamBeginCapture_v2(const stream *queue, int mode)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(queue, STREAM) && !capturing && mode == CAPTURE_GLOBAL, CUDA_ERROR_INVALID_VALUE);
    capturing = queue;
    capture_is_spoiled = false;
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(void **made, unsigned flags);

static CUresult end_capture(const stream *queue)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(queue && queue == capturing, CUDA_ERROR_INVALID_VALUE);
    capturing = NULL;
    return capture_is_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

EXPORT CUresult cuStreamEndCapture(const stream *queue, void **graph)
{
    const CUresult result = end_capture(queue);
    return result ? result : cuGraphCreate(graph, 0);
}
