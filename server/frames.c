#include "frames.h"

#include "metrics.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LARGEST_HELLO = 2048 };

static hl_wire_header reply_to(const hl_wire_header *request, size_t bytes)
{
    hl_wire_header reply = hl_wire_begin(HL_WIRE_REPLY, bytes);
    if (request) {
        reply.id = request->id;
        reply.kernel = request->kernel;
        reply.stream = request->stream;
        reply.step = request->step;
    }
    return reply;
}

bool frame_check_header(const hl_wire_header *header)
{
    if (header->magic != HL_WIRE_MAGIC)
        return REFUSE(HL_WIRE_MALFORMED, "this is no frame of Hotloop's binary protocol; for HTTP see --http");
    if (header->version != HL_WIRE_VERSION)
        return REFUSE(HL_WIRE_MALFORMED, "the frame is of version %d, and the server speaks version %d",
                      header->version, HL_WIRE_VERSION);
    if (header->kind < HL_WIRE_HELLO || header->kind > HL_WIRE_END)
        return REFUSE(HL_WIRE_MALFORMED, "there is no request of kind %d", header->kind);
    return hl_wire_length_is_valid(header) ||
           REFUSE(HL_WIRE_MALFORMED, "a frame's length is a multiple of %d from %zu up, and cannot be %u",
                  HL_WIRE_ALIGNMENT, sizeof *header, header->bytes);
}

bool frame_check_size(const service *host, const hl_wire_header *header)
{
    const uint64_t limit = header->kind == HL_WIRE_HELLO ? LARGEST_HELLO : host->limits->max_request;
    return header->bytes <= limit ||
           REFUSE(HL_WIRE_TOO_LARGE, "the request has %u bytes, and the limit is %" PRIu64 "%s", header->bytes, limit,
                  header->kind == HL_WIRE_HELLO ? "" : " (--max-request)");
}

void frame_write_error(const hl_wire_header *request, hl_wire_status status, const char *text, error_frame *reply)
{
    const size_t length = strnlen(text, sizeof reply->text - 1), padded = hl_wire_padded(length + 1);
    reply->header = reply_to(request, sizeof reply->header + padded);
    reply->header.status = status;
    memset(reply->text, 0, padded);
    memcpy(reply->text, text, length);
}

static model *model_of(const service *host, const hl_wire_header *request)
{
    const bool names_one = request && request->kind != HL_WIRE_HELLO && request->kernel < host->model_count;
    return names_one ? &host->models[request->kernel] : NULL;
}

hl_wire_header *frame_refuse(const service *host, const hl_wire_header *request)
{
    static error_frame reply;
    metrics_count_problem(host, model_of(host, request));
    frame_write_error(request, problem_status(), problem_text(), &reply);
    return &reply.header;
}

/* ---- Hello ---- */

static hl_wire_port describe(const hl_param *param, hl_direction direction, hl_wire_role role)
{
    hl_wire_port described = {.type = param->type,
                              .rank = (uint8_t)param->rank,
                              .direction = direction,
                              .role = role,
                              .element_size = (uint32_t)param->element_size};
    snprintf(described.name, sizeof described.name, "%s", role == HL_WIRE_RESULT ? "return" : param->name);
    return described;
}

static bool read_hello(const service *host, const hl_wire_header *hello, model **wanted)
{
    const size_t bytes = hello->bytes - sizeof *hello;
    const char *name = (const char *)(hello + 1), *name_end = memchr(name, 0, bytes);
    if (!name_end || !memchr(name_end + 1, 0, bytes - (size_t)(name_end + 1 - name)))
        return REFUSE(HL_WIRE_MALFORMED, "a hello holds a name and a token, each ended by a zero byte");
    return service_check_token(host, name_end + 1) && service_check_available(host) && service_find(host, name, wanted);
}

hl_wire_header *frame_greet(const service *host, const hl_wire_header *hello)
{
    model *wanted;
    if (!read_hello(host, hello, &wanted))
        return frame_refuse(host, hello);
    const hl_param *result = &wanted->task.function->result;
    const size_t count = wanted->port_count + (result->type != HL_NONE);
    const size_t bytes = sizeof *hello + count * sizeof(hl_wire_port);
    hl_wire_header *reply = kept_allocate(bytes, 1);
    *reply = reply_to(hello, bytes);
    reply->kernel = (uint16_t)(wanted - host->models);
    reply->count = (uint16_t)count;
    reply->step = wanted->state != STATELESS;
    hl_wire_port *ports = (hl_wire_port *)(reply + 1);
    for (const port *each = wanted->ports; each < wanted->ports + wanted->port_count; each++) {
        /* What lies past the part of a bare pointer that is written must come back as it was. */
        const bool has_tail = each->direction == HL_OUT && !each->param->has_length;
        *ports++ = describe(each->param, has_tail ? HL_INOUT : each->direction,
                            each->may_be_null ? HL_WIRE_NULLABLE : HL_WIRE_PARAMETER);
    }
    if (result->type != HL_NONE)
        *ports = describe(result, HL_OUT, HL_WIRE_RESULT);
    return reply;
}

/* ---- Calls ---- */

static bool read_argument(const port *input, char **at, const char *end, hl_arg *arg)
{
    const hl_param *param = input->param;
    size_t bytes;
    if (!hl_wire_take_tensor(at, end, arg, &bytes))
        return REFUSE(HL_WIRE_MALFORMED, "the tensor for '%s' is cut short, or has no valid type and rank",
                      param->name);
    if (arg->type == HL_STRUCT && param->type != HL_STRUCT)
        return REFUSE(HL_WIRE_ARGUMENT, "'%s' needs %s, and was given a struct", param->name,
                      hl_type_name(param->type));
    const size_t needed =
        hl_wire_array_bytes(arg, arg->type == HL_STRUCT ? param->element_size : hl_type_size(arg->type));
    if (arg->type == HL_NONE && !bytes)
        *arg = (hl_arg){.type = HL_NONE};
    else if (!bytes && needed && arg->rank)
        arg->data = NULL;
    else if (bytes != needed)
        return REFUSE(HL_WIRE_MALFORMED, "the tensor for '%s' has %zu bytes, which its type and shape do not give",
                      param->name, bytes);
    return true;
}

static bool read_arguments(model *served, hl_wire_header *request)
{
    char *at = (char *)(request + 1), *end = (char *)request + request->bytes;
    if (request->count != served->port_count)
        return REFUSE(HL_WIRE_ARGUMENT, "%s was given %d arguments, and takes %zu", served->name, request->count,
                      served->port_count);
    for (size_t i = 0; i < served->port_count; i++)
        if (!read_argument(&served->ports[i], &at, end, &served->args[i]))
            return false;
    return at == end || REFUSE(HL_WIRE_MALFORMED, "%td bytes follow the last tensor", end - at);
}

/* Steps keep a stream from taking a request twice, from skipping one, and from starting afresh unnoticed. */
static bool join_stream(service *host, const hl_wire_header *request, const stream_key *key, stream **joined)
{
    if (*joined)
        return (*joined)->step == request->step ||
               REFUSE(HL_WIRE_STREAM, "the request is step %u of its stream, whose next is step %u", request->step,
                      (*joined)->step);
    if (request->step)
        return REFUSE(HL_WIRE_STREAM, "the stream's state is gone: it was idle for too long, an earlier call failed, "
                                      "or the server has restarted");
    return stream_open(&host->streams, key, joined);
}

/* Without memory for the copy, a repeat of the request is refused for its step. */
static void keep_for_repeats(stream *current, const hl_wire_header *reply)
{
    if (current->last_reply && current->last_reply->bytes != reply->bytes) {
        free(current->last_reply);
        current->last_reply = NULL;
    }
    if (current->last_reply || (current->last_reply = malloc(reply->bytes)))
        memcpy(current->last_reply, reply, reply->bytes);
}

static hl_wire_header *answer_call(service *host, hl_wire_header *request, const sender *from, call *made)
{
    const hl_wire_header *last = made->stream ? made->stream->last_reply : NULL;
    if (last && last->id == request->id && last->step == request->step)
        return made->stream->last_reply;
    const bool needs_stream = made->model->state != STATELESS;
    if (!read_arguments(made->model, request) ||
        (needs_stream && !join_stream(host, request, &from->key, &made->stream)) || !service_call(host, made)) {
        hl_wire_header *refusal = frame_refuse(host, request);
        refusal->step = made->stream ? made->stream->step : 0;
        return refusal;
    }
    hl_wire_header *reply = (hl_wire_header *)host->reply->data;
    const double elapsed_us = now_us() - made->arrived_us;
    *reply = reply_to(request, made->reply_bytes);
    reply->count = (uint16_t)made->output_count;
    reply->route = made->route;
    reply->nanoseconds = (uint64_t)(elapsed_us * 1e3);
    metrics_count_answer(made->model, made->route, elapsed_us);
    if (made->stream && from->key.scope == SCOPE_ADDRESS)
        keep_for_repeats(made->stream, reply);
    return reply;
}

hl_wire_header *frame_answer(service *host, hl_wire_header *request, sender *from, double arrived_us)
{
    model *wanted = model_of(host, request);
    if (!wanted) {
        problem_set(HL_WIRE_UNKNOWN, "there is no kernel number %d; a hello gives the number", request->kernel);
        return frame_refuse(host, request);
    }
    from->key.model = wanted;
    from->key.number = request->stream;
    call made = {.model = wanted,
                 .arrived_us = arrived_us,
                 .patience_us = (double)request->nanoseconds / 1e3,
                 .reply_limit = from->reply_limit,
                 .backlog = from->backlog,
                 .meanwhile = from->meanwhile,
                 .context = from->context,
                 .stream = wanted->state == STATELESS ? NULL : stream_find(&host->streams, &from->key)};
    if (request->kind == HL_WIRE_CALL)
        return answer_call(host, request, from, &made);
    static hl_wire_header ended;
    if (made.stream)
        stream_close(&host->streams, made.stream);
    ended = reply_to(request, sizeof ended);
    return &ended;
}
