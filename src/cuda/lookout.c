#include "cuda/lookout.h"

#include "base/thread.h"

#include <string.h>
#include <unistd.h>

cu_result hl_stream_failure(cu_stream stream)
{
    cu_result result = hl_cuda_enter_quietly();
    if (result != CU_SUCCESS)
        return result;
    result = hl_cuda.cuStreamQuery(stream);
    hl_cuda_leave();
    return result == CU_ERROR_NOT_READY ? CU_SUCCESS : result;
}

static void *look_out(void *context)
{
    hl_lookout *lookout = context;
    for (;;) {
        if (sem_wait(&lookout->wanted) != 0)
            continue;
        if (lookout->closing)
            return NULL;
        const cu_result result = hl_stream_failure(lookout->stream);
        if (result != CU_SUCCESS)
            lookout->failure = result;
        lookout->asking = false;
    }
}

hl_status hl_lookout_open(hl_lookout *lookout, cu_stream stream)
{
    lookout->stream = stream;
    sem_init(&lookout->wanted, 0, 0);
    const int error = hl_thread_start(&lookout->thread, look_out, lookout);
    if (error)
        return hl_fail(HL_ERROR_SYSTEM, "cannot start a thread to watch the GPU: %s", strerror(error));
    lookout->process = getpid();
    return HL_OK;
}

void hl_lookout_dismiss(hl_lookout *lookout, const struct timespec *until)
{
    if (lookout->process != getpid())
        return;
    lookout->closing = true;
    sem_post(&lookout->wanted);
    if ((until ? pthread_timedjoin_np(lookout->thread, NULL, until) : pthread_join(lookout->thread, NULL)) == 0)
        lookout->process = 0;
}

cu_result hl_lookout_ask(hl_lookout *lookout)
{
    if (!atomic_exchange(&lookout->asking, true))
        sem_post(&lookout->wanted);
    return atomic_exchange(&lookout->failure, CU_SUCCESS);
}
