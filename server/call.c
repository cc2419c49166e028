/* From a request's arguments to its outputs. */
#include "service.h"

#include "problem.h"
#include "shapes.h"

#include <sys/param.h>

/* How long after its deadline a call counts as stuck. */
static const double GRACE_US = 2e6, COMPILING_GRACE_US = 30e6;

static bool needs_memory(const port *output, const hl_arg *arg)
{
    return output->is_written && arg->rank != ABSENT_RANK;
}

static bool reserve_reply(service *host, size_t bytes)
{
    return reply_reserve(&host->reply, bytes) ||
           REFUSE(HL_WIRE_BUSY, "out of memory for a reply of %s", text_bytes(bytes));
}

static bool measure_reply(call *request)
{
    const model *served = request->model;
    const hl_param *result = &served->task.function->result;
    request->reply_bytes = sizeof(hl_wire_header);
    for (size_t i = 0; i < served->port_count; i++) {
        const port *output = &served->ports[i];
        const hl_arg *arg = &served->args[i];
        if (needs_memory(output, arg))
            request->reply_bytes +=
                hl_wire_tensor_size(arg->rank, hl_wire_array_bytes(arg, output->param->element_size));
        else if (output->is_written)
            request->reply_bytes += hl_wire_tensor_size(1, 0);
    }
    if (result->type != HL_NONE)
        request->reply_bytes += hl_wire_tensor_size(0, result->element_size);
    return request->reply_bytes <= request->reply_limit ||
           REFUSE(HL_WIRE_TOO_LARGE, "the reply would be over its limit of %zu bytes", request->reply_limit);
}

/* Outputs are computed where they will be sent from. They start as zeros, so nothing of an earlier reply shows. */
static void lay_out_reply(const service *host, call *request)
{
    const model *served = request->model;
    const hl_param *result = &served->task.function->result;
    char *at = host->reply->data + sizeof(hl_wire_header);
    for (size_t i = 0; i < served->port_count; i++) {
        const port *output = &served->ports[i];
        hl_arg *arg = &served->args[i];
        request->output_count += output->is_written;
        if (needs_memory(output, arg)) {
            const size_t bytes = hl_wire_array_bytes(arg, output->param->element_size);
            void *data = hl_wire_put_tensor(&at, arg, bytes);
            arg->data = arg->data ? memcpy(data, arg->data, bytes) : memset(data, 0, bytes);
        } else if (arg->rank == ABSENT_RANK) {
            arg->rank = 1;
            if (output->is_written)
                hl_wire_put_tensor(&at, arg, 0);
        }
    }
    if (result->type != HL_NONE) {
        request->output_count++;
        request->result = hl_wire_put_tensor(&at, &(hl_arg){.type = result->type}, result->element_size);
    }
}

static hl_status call_kernel(call *request, hl_kernel *kernel)
{
    const model *served = request->model;
    hl_status status;
    if (request->meanwhile && request->reply_bytes <= SMALL_MESSAGE_BYTES &&
        hl_kernel_route(kernel) == HL_ROUTE_RESIDENT) {
        status = hl_kernel_submit(kernel, served->args, served->port_count);
        if (status == HL_OK) {
            request->meanwhile(request->context);
            status = hl_kernel_wait(kernel, request->result);
        }
    } else {
        status = hl_kernel_call(kernel, served->args, served->port_count, request->result);
    }
    request->route = hl_kernel_route(kernel);
    return status;
}

/* The model's own handle is called only if it has no state, so every clone starts alike. */
static hl_status run(call *request)
{
    model *served = request->model;
    hl_status status = served->is_prepared ? HL_OK : model_prepare_late(served);
    if (status != HL_OK || served->state == STATELESS)
        return status != HL_OK ? status : call_kernel(request, served->task.kernel);
    hl_kernel *passing = NULL, **clone = request->stream ? &request->stream->kernel : &passing;
    if (!*clone)
        status = hl_kernel_clone(served->task.kernel, clone);
    if (status == HL_OK)
        status = call_kernel(request, *clone);
    hl_kernel_close(passing);
    return status;
}

static bool check_wait(const service *host, const call *request, double start_us)
{
    const double deadline_us = host->limits->deadline_seconds * 1e6;
    const double patience_us = request->patience_us > 0 ? MIN(request->patience_us, deadline_us) : deadline_us;
    return start_us - request->arrived_us <= patience_us ||
           REFUSE(HL_WIRE_EXPIRED, "the request waited for %s, which is past its deadline of %s",
                  text_duration(start_us - request->arrived_us), text_duration(patience_us));
}

static bool perform(service *host, call *request, double start_us)
{
    if (host->has_lost_device)
        return service_check_available(host);
    if (!check_wait(host, request, start_us) || !shapes_complete(request->model) || !measure_reply(request) ||
        (request->check_reply && !request->check_reply(request)) ||
        !service_check_reply_room(host, request->backlog, request->reply_bytes) ||
        !reserve_reply(host, request->reply_bytes))
        return false;
    lay_out_reply(host, request);

    const double grace_us = request->model->may_compile ? COMPILING_GRACE_US : GRACE_US;
    const double stuck_at_us = MIN(start_us + host->limits->deadline_seconds * 1e6 + grace_us, 1e18);
    atomic_store_explicit(&host->board->stuck_at_us, (int64_t)stuck_at_us, memory_order_relaxed);
    const hl_status status = run(request);
    atomic_store_explicit(&host->board->stuck_at_us, 0, memory_order_relaxed);

    const char *loss = status == HL_ERROR_DEVICE ? hl_last_error() : model_lost_device(request->model);
    if (loss) {
        snprintf(host->board->failure, sizeof host->board->failure, "the GPU failed: %s", loss);
        host->has_lost_device = true;
        host->unavailable = "the GPU has failed, and the worker is restarting";
    }
    return library_agrees(status);
}

bool service_call(service *host, call *request)
{
    const double start_us = now_us();
    const bool ok = perform(host, request, start_us);
    stream *current = request->stream;
    if (!current)
        return ok;
    current->used_at_us = start_us;
    if (ok) {
        current->step = current->step == UINT32_MAX ? 1 : current->step + 1;
        return true;
    }
    const hl_wire_status status = problem_status();
    const bool may_have_run = status == HL_WIRE_CHECK || status == HL_WIRE_DEADLINE || status == HL_WIRE_FAILED;
    if (may_have_run && request->model->state == STATEFUL)
        problem_set(status, "%s; its state may be partly written, so the stream has ended", problem_text());
    if (may_have_run || !current->step) {
        stream_close(&host->streams, current);
        request->stream = NULL;
    }
    return false;
}
