#include "inference_request.h"

#include "metrics.h"
#include "problem.h"
#include "tensor.h"

#include <float.h>
#include <stdlib.h>

/* More would hold up the other clients for seconds. */
enum { MOST_JSON_NUMBERS = 1 << 20 };

/* ---- Sequences ---- */

/* A start never takes over a live sequence, which may be another client's. */
static bool join_sequence(service *host, const inference_request *read, call *made)
{
    const model *served = made->model;
    if (served->state == STATELESS || (served->state == OPAQUE && !read->sequence))
        return true;
    if (!read->sequence)
        return REFUSE(
            HL_WIRE_ARGUMENT,
            "%s keeps state, so a request names its sequence: \"parameters\": {\"sequence_id\": \"ID\"}, with "
            "\"sequence_start\": true in the first request and \"sequence_end\": true in the last",
            served->name);
    stream_key key = {.model = served, .scope = SCOPE_SEQUENCE, .name_bytes = (uint16_t)strlen(read->sequence)};
    memcpy(key.name, read->sequence, key.name_bytes);
    made->stream = stream_find(&host->streams, &key);
    if (made->stream && read->starts_sequence)
        return REFUSE(HL_WIRE_STREAM, "the sequence '%s' has started already; end it, or choose another id",
                      read->sequence);
    if (!made->stream && !read->starts_sequence)
        return REFUSE(
            HL_WIRE_STREAM,
            "there is no sequence '%s': it needs sequence_start, or has ended, failed, been idle for too long, "
            "or been lost in a restart",
            read->sequence);
    return made->stream || stream_open(&host->streams, &key, &made->stream);
}

/* ---- The reply ---- */

/* After the call it has no data if it is NULL. */
static hl_arg output_view(const call *made, size_t position)
{
    const model *served = made->model;
    return position < served->port_count ? served->args[position] : (hl_arg){.data = made->result};
}

static size_t output_bytes(const call *made, size_t position)
{
    const hl_arg view = output_view(made, position);
    return hl_wire_array_bytes(&view, inference_output(made->model, position)->element_size);
}

static bool check_json_size(const call *made)
{
    const output_form *forms = made->context;
    size_t numbers = 0;
    for (size_t i = 0; i <= made->model->port_count; i++)
        if (forms[i] == OUTPUT_JSON)
            numbers += tensor_number_count(inference_output(made->model, i), output_bytes(made, i));
    return numbers <= MOST_JSON_NUMBERS ||
           REFUSE(HL_WIRE_TOO_LARGE, "the reply would have over %d numbers in JSON; ask for binary_data_output",
                  MOST_JSON_NUMBERS);
}

/* Without its last `left_off` bytes. It takes over `json`. */
static void add_part(json_t *json, int digits, size_t left_off, struct evbuffer *out)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(digits));
    if (text)
        evbuffer_add(out, text, strlen(text) - left_off);
    free(text);
    json_decref(json);
}

static void add_text(const char *text, struct evbuffer *out)
{
    evbuffer_add(out, text, strlen(text));
}

/* The numbers go straight into the text: jansson would take several times as long. */
static void add_output(const call *made, size_t position, output_form form, int digits, struct evbuffer *out)
{
    const hl_param *param = inference_output(made->model, position);
    const hl_arg view = output_view(made, position);
    const size_t bytes = output_bytes(made, position);
    int64_t extents[HL_MAX_RANK];
    for (int axis = 0; axis < view.rank; axis++)
        extents[axis] = (int64_t)view.shape[axis];
    json_t *tensor = json_pack("{s:s, s:s, s:o}", "name", param->name, "datatype", tensor_datatype(param), "shape",
                               tensor_shape(param, view.rank, extents));
    add_part(tensor, digits, strlen("}"), out);
    if (form == OUTPUT_BINARY) {
        evbuffer_add_printf(out, ",\"parameters\":{\"binary_data_size\":%zu}}", bytes);
        return;
    }
    add_text(",\"data\":[", out);
    tensor_add_numbers(param, view.data, bytes, digits, out);
    add_text("]}", out);
}

static void write_reply(const service *host, inference *asked, const inference_request *read, const call *made)
{
    const model *served = made->model;
    int digits = FLT_DECIMAL_DIG;
    for (size_t i = 0; i <= served->port_count; i++)
        if (read->forms[i] == OUTPUT_JSON && output_view(made, i).data &&
            strcmp(tensor_datatype(inference_output(served, i)), "FP64") == 0)
            digits = DBL_DECIMAL_DIG;
    json_t *reply = json_pack("{s:s, s:s, s:O*, s:{s:s, s:I}}", "model_name", served->name, "model_version", "1", "id",
                              read->id, "parameters", "route", hl_route_name(made->route), "server_ns",
                              (json_int_t)((now_us() - asked->arrived_us) * 1e3));
    add_part(reply, digits, strlen("}"), asked->reply);
    add_text(",\"outputs\":[", asked->reply);
    for (size_t i = 0, added = 0; i <= served->port_count; i++)
        if (read->forms[i] && output_view(made, i).data) {
            add_text(added++ ? "," : "", asked->reply);
            add_output(made, i, read->forms[i], digits, asked->reply);
        }
    add_text("]}\n", asked->reply);
    const size_t json_bytes = evbuffer_get_length(asked->reply);
    for (size_t i = 0; i <= served->port_count; i++)
        if (read->forms[i] == OUTPUT_BINARY && output_view(made, i).data) {
            reply_add(host->reply, output_view(made, i).data, output_bytes(made, i), asked->reply);
            asked->reply_json_bytes = json_bytes;
        }
}

void inference_add_json(json_t *json, int digits, struct evbuffer *out)
{
    add_part(json, digits, 0, out);
    add_text("\n", out);
}

bool inference_answer(service *host, inference *asked)
{
    inference_request read;
    call made = {.model = asked->model,
                 .arrived_us = asked->arrived_us,
                 .reply_limit = host->limits->max_request,
                 .check_reply = check_json_size};
    bool ok = inference_read(asked, &read) && join_sequence(host, &read, &made);
    made.patience_us = read.timeout_us;
    made.context = read.forms;
    if ((ok = ok && service_call(host, &made))) {
        write_reply(host, asked, &read, &made);
        metrics_count_answer(asked->model, made.route, now_us() - asked->arrived_us);
        if (made.stream && read.ends_sequence)
            stream_close(&host->streams, made.stream);
    }
    json_decref(read.json);
    return ok;
}
