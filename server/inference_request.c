#include "inference_request.h"

#include "problem.h"
#include "quick_json.h"
#include "tensor.h"

#include <stdlib.h>

/* Parsed JSON takes many times the memory of its text. */
enum { MOST_JSON_BYTES = 8 << 20 };

static const char EXAMPLE[] = "{\"inputs\": [{\"name\": \"x\", \"data\": [1, 2, 3]}]}";

const hl_param *inference_output(const model *served, size_t position)
{
    const hl_param *result = &served->task.function->result;
    if (position < served->port_count)
        return served->ports[position].is_written ? served->ports[position].param : NULL;
    return result->type == HL_NONE ? NULL : result;
}

/* Some encoders write null for what is absent. */
static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool read_flag(const json_t *parameters, const char *key, bool *flag)
{
    const json_t *value = member(parameters, key);
    if (value)
        *flag = json_is_true(value);
    return !value || json_is_boolean(value) || REFUSE(HL_WIRE_MALFORMED, "%s must be true or false", key);
}

static bool read_parameters(const json_t *owner, const json_t **parameters)
{
    static const char *const unsupported[] = {"shared_memory_region", "classification"};
    *parameters = member(owner, "parameters");
    for (size_t i = 0; *parameters && i < COUNT_OF(unsupported); i++)
        if (member(*parameters, unsupported[i]))
            return REFUSE(HL_WIRE_MALFORMED, "the parameter %s is not supported", unsupported[i]);
    return !*parameters || json_is_object(*parameters) || REFUSE(HL_WIRE_MALFORMED, "\"parameters\" must be an object");
}

static bool read_name(const json_t *tensor, const char *list, const char **name)
{
    *name = json_string_value(member(tensor, "name"));
    return *name || REFUSE(HL_WIRE_MALFORMED, "each of \"%s\" must be an object with a \"name\"", list);
}

/* ---- Inputs ---- */

static bool find_input(const model *served, const char *name, size_t *position)
{
    for (*position = 0; *position < served->port_count; ++*position)
        if (strcmp(served->ports[*position].param->name, name) == 0)
            return served->args[*position].type == HL_NONE || REFUSE(HL_WIRE_ARGUMENT, "'%s' is given twice", name);
    const job *task = &served->task;
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (strcmp(arg->param.name, name) == 0)
            return REFUSE(HL_WIRE_ARGUMENT, "'%s' was bound when the server started, so a request cannot give it",
                          name);
    const char *names = "";
    for (size_t i = 0; i < served->port_count; i++)
        names = text_join(names, ", ", served->ports[i].param->name);
    return REFUSE(HL_WIRE_ARGUMENT, "%s(%s) has no input '%.64s'", served->name, names, name);
}

static bool read_input(const inference *asked, const json_t *tensor)
{
    const char *name;
    const json_t *parameters;
    size_t position;
    if (!read_name(tensor, "inputs", &name) || !find_input(asked->model, name, &position) ||
        !read_parameters(tensor, &parameters))
        return false;
    const port *input = &asked->model->ports[position];
    hl_arg *arg = &asked->model->args[position];
    const json_t *datatype = member(tensor, "datatype"), *shape = member(tensor, "shape"),
                 *data = member(tensor, "data");
    const json_t *size = member(parameters, "binary_data_size");
    if (data && size)
        return REFUSE(HL_WIRE_MALFORMED, "'%s' has both \"data\" and binary_data_size", name);
    if (data)
        return tensor_from_json(input->param, datatype, shape, data, arg);
    if (!size && shape && input->starts_zeroed)
        return tensor_from_shape(input->param, shape, arg);
    if (!size)
        return REFUSE(HL_WIRE_MALFORMED, "'%s' has no \"data\"", name);
    const size_t left = evbuffer_get_length(asked->body);
    if (!json_is_integer(size) || (uint64_t)json_integer_value(size) > left)
        return REFUSE(HL_WIRE_MALFORMED, "the binary_data_size of '%s' is not within the %zu bytes that are left", name,
                      left);
    return tensor_from_bytes(input->param, datatype, shape, asked->body, (size_t)json_integer_value(size), arg);
}

/* The short form, for typing by hand: {"x": [1, 2, 3]}. */
static bool read_named_data(model *served, json_t *inputs)
{
    const char *name;
    json_t *data;
    size_t position;
    json_object_foreach (inputs, name, data) {
        if (!find_input(served, name, &position) ||
            (!json_is_null(data) &&
             !tensor_from_json(served->ports[position].param, NULL, NULL, data, &served->args[position])))
            return false;
    }
    return true;
}

static bool read_inputs(const inference *asked, json_t *inputs)
{
    if (json_is_object(inputs))
        return read_named_data(asked->model, inputs);
    if (!json_is_array(inputs))
        return REFUSE(HL_WIRE_MALFORMED, "the body needs \"inputs\", as in %s", EXAMPLE);
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (!read_input(asked, json_array_get(inputs, i)))
            return false;
    return true;
}

/* ---- Outputs ---- */

static void want_all(const model *served, bool binary, inference_request *read)
{
    for (size_t i = 0; i <= served->port_count; i++)
        if (inference_output(served, i))
            read->forms[i] = binary ? OUTPUT_BINARY : OUTPUT_JSON;
}

static bool read_output(const model *served, const json_t *tensor, bool binary, inference_request *read)
{
    const char *name, *names = "";
    const json_t *parameters;
    if (!read_name(tensor, "outputs", &name) || !read_parameters(tensor, &parameters) ||
        !read_flag(parameters, "binary_data", &binary))
        return false;
    for (size_t i = 0; i <= served->port_count; i++) {
        const hl_param *output = inference_output(served, i);
        if (output && strcmp(output->name, name) == 0) {
            read->forms[i] = binary ? OUTPUT_BINARY : OUTPUT_JSON;
            return true;
        }
        names = output ? text_join(names, ", ", output->name) : names;
    }
    return REFUSE(HL_WIRE_ARGUMENT, "%s has no output '%.64s'%s%s", served->name, name, *names ? ", only " : "", names);
}

static bool read_outputs(const model *served, const json_t *outputs, bool binary, inference_request *read)
{
    if (outputs && !json_is_array(outputs))
        return REFUSE(HL_WIRE_MALFORMED, "\"outputs\" must be a list, as in [{\"name\": \"y\"}]");
    if (!json_array_size(outputs))
        want_all(served, binary, read);
    for (size_t i = 0; i < json_array_size(outputs); i++)
        if (!read_output(served, json_array_get(outputs, i), binary, read))
            return false;
    return true;
}

/* ---- The whole ---- */

/* 0 and "" stand for no sequence. */
static bool read_sequence(const json_t *parameters, inference_request *read)
{
    const json_t *id = member(parameters, "sequence_id");
    if (json_integer_value(id))
        read->sequence = text_format("%" JSON_INTEGER_FORMAT, json_integer_value(id));
    else if (json_string_length(id))
        read->sequence = json_string_value(id);
    if ((id && !json_is_integer(id) && !json_is_string(id)) || json_string_length(id) > STREAM_NAME_BYTES)
        return REFUSE(HL_WIRE_MALFORMED, "sequence_id must be an integer, or a string of up to %d bytes",
                      STREAM_NAME_BYTES);
    return read_flag(parameters, "sequence_start", &read->starts_sequence) &&
           read_flag(parameters, "sequence_end", &read->ends_sequence);
}

static bool read_members(const inference *asked, inference_request *read)
{
    const json_t *parameters;
    bool binary = false;
    if (!read_parameters(read->json, &parameters) || !read_sequence(parameters, read) ||
        !read_flag(parameters, "binary_data_output", &binary))
        return false;
    const json_t *timeout = member(parameters, "timeout");
    if (timeout && (!json_is_number(timeout) || json_number_value(timeout) < 0))
        return REFUSE(HL_WIRE_MALFORMED, "timeout must be a number of microseconds");
    read->timeout_us = json_number_value(timeout);
    read->id = member(read->json, "id");
    if (!read_inputs(asked, member(read->json, "inputs")) ||
        !read_outputs(asked->model, member(read->json, "outputs"), binary, read))
        return false;
    const size_t left = evbuffer_get_length(asked->body);
    return !left || REFUSE(HL_WIRE_MALFORMED, "%zu bytes of the body belong to no input's binary_data_size", left);
}

static const char *advice_for(const json_error_t *error)
{
    if (strstr(error->text, "NaN") || strstr(error->text, "Infinity") || strstr(error->text, "'-'") ||
        json_error_code(error) == json_error_numeric_overflow)
        return "; write NaN, infinities and integers from 2^63 as strings, such as \"nan\"";
    return strstr(error->text, "'''") ? "; JSON's strings take double quotes" : "";
}

/* With binary tensors the JSON is mostly the same from one request to the next. */
static json_t *parse_text(const char *text, size_t bytes, json_error_t *error)
{
    static char last_text[1024];
    static size_t last_bytes;
    static json_t *last;
    if (last && bytes == last_bytes && memcmp(text, last_text, bytes) == 0)
        return json_incref(last);
    json_t *json = quick_json_load(text, bytes);
    json = json ? json : json_loadb(text, bytes, JSON_REJECT_DUPLICATES, error);
    if (json && bytes <= sizeof last_text) {
        json_decref(last);
        last = json_incref(json);
        last_bytes = bytes;
        memcpy(last_text, text, bytes);
    }
    return json;
}

static bool parse(struct evbuffer *body, size_t bytes, json_t **json)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (!bytes)
        return REFUSE(HL_WIRE_MALFORMED, "the body is empty; send JSON such as %s", EXAMPLE);
    if (bytes > MOST_JSON_BYTES)
        return REFUSE(HL_WIRE_TOO_LARGE, "the JSON is over the limit of %s; send large arrays as binary tensors",
                      text_bytes(MOST_JSON_BYTES));
    const char *text = (const char *)evbuffer_pullup(body, (ev_ssize_t)bytes);
    if (!text)
        return REFUSE(HL_WIRE_BUSY, "out of memory for a request");
    const size_t mark = sizeof byte_order_mark - 1,
                 start = bytes >= mark && !memcmp(text, byte_order_mark, mark) ? mark : 0;
    json_error_t error;
    *json = parse_text(text + start, bytes - start, &error);
    evbuffer_drain(body, bytes);
    return *json || REFUSE(HL_WIRE_MALFORMED, "the JSON is not valid at line %d, column %d: %s%s", error.line,
                           error.column, error.text, advice_for(&error));
}

/* With no JSON at all, the body is the one input that has to be given. */
static bool read_raw(const inference *asked, inference_request *read)
{
    const model *served = asked->model;
    size_t position = 0, required = 0;
    for (size_t i = 0; i < served->port_count; i++)
        if (!port_is_optional(&served->ports[i])) {
            position = i;
            required++;
        }
    if (required != 1)
        return REFUSE(HL_WIRE_MALFORMED, "a body with no JSON holds one input, and %s needs %zu", served->name,
                      required);
    want_all(served, true, read);
    return tensor_from_bytes(served->ports[position].param, NULL, NULL, asked->body, evbuffer_get_length(asked->body),
                             &served->args[position]);
}

bool inference_read(const inference *asked, inference_request *read)
{
    const model *served = asked->model;
    *read = (inference_request){.forms = kept_allocate(served->port_count + 1, sizeof *read->forms)};
    memset(served->args, 0, served->port_count * sizeof *served->args);
    const size_t total = evbuffer_get_length(asked->body);
    if (!asked->json_length)
        return parse(asked->body, total, &read->json) && read_members(asked, read);
    char *end;
    const size_t json_bytes = strtoull(asked->json_length, &end, 10);
    if (end == asked->json_length || *end || json_bytes > total)
        return REFUSE(HL_WIRE_MALFORMED, "Inference-Header-Content-Length must be a length within the body's %zu bytes",
                      total);
    if (!json_bytes)
        return read_raw(asked, read);
    return parse(asked->body, json_bytes, &read->json) && read_members(asked, read);
}
