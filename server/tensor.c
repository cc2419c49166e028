#include "tensor.h"

#include "decimal.h"
#include "failure.h"
#include "literal.h"
#include "pages.h"
#include "problem.h"
#include "text.h"

#include <math.h>
#include <strings.h>

enum { TEXT_BYTES = 60 << 10 };

static const char *const datatypes[] = {
    [HL_BOOL] = "BOOL",  [HL_I8] = "INT8",  [HL_I16] = "INT16",  [HL_I32] = "INT32",
    [HL_I64] = "INT64",  [HL_U8] = "UINT8", [HL_U16] = "UINT16", [HL_U32] = "UINT32",
    [HL_U64] = "UINT64", [HL_F32] = "FP32", [HL_F64] = "FP64"};

static hl_type part_type(const hl_param *param)
{
    return param->type == HL_STRUCT ? HL_U8
           : param->type == HL_C64  ? HL_F32
           : param->type == HL_C128 ? HL_F64
                                    : param->type;
}

static bool has_parts(const hl_param *param)
{
    return part_type(param) != param->type;
}

size_t tensor_number_count(const hl_param *param, size_t bytes)
{
    return bytes / hl_type_size(part_type(param));
}

const char *tensor_datatype(const hl_param *param)
{
    return datatypes[part_type(param)];
}

json_t *tensor_shape(const hl_param *param, int rank, const int64_t *extents)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < rank; axis++)
        json_array_append_new(shape, json_integer(extents[axis]));
    if (has_parts(param) || !rank)
        json_array_append_new(shape, json_integer((json_int_t)tensor_number_count(param, param->element_size)));
    return shape;
}

/* ---- Types and shapes ---- */

/* A single number is converted, as it is on the command line. An array never is. */
static bool read_datatype(const hl_param *param, const json_t *datatype, array *values)
{
    hl_type type = part_type(param);
    const char *name = json_string_value(datatype);
    for (hl_type other = HL_BOOL; name && !param->rank && !has_parts(param) && other <= HL_F64; other++)
        if (strcasecmp(name, datatypes[other]) == 0)
            type = other;
    *values = (array){.type = type, .element_size = hl_type_size(type)};
    return !datatype || (name && strcasecmp(name, datatypes[type]) == 0) ||
           REFUSE(HL_WIRE_ARGUMENT, "'%s' has the datatype %s, and was given %.32s", param->name, datatypes[type],
                  name ? name : "something that is not a string");
}

static bool bad_shape(const hl_param *param)
{
    return REFUSE(HL_WIRE_MALFORMED, "the shape of '%s' must be a list of up to %d lengths, such as [2, 3]",
                  param->name, HL_MAX_RANK);
}

/* One length may be -1, as it is in the metadata, and then follows from the count. */
static bool read_shape(const hl_param *param, const json_t *shape, size_t count, array *values)
{
    if (!json_is_array(shape) || json_array_size(shape) > (size_t)HL_MAX_RANK + has_parts(param))
        return bad_shape(param);
    values->rank = (int)json_array_size(shape);
    int open_axis = -1;
    for (int axis = 0; axis < values->rank; axis++) {
        const json_t *length = json_array_get(shape, (size_t)axis);
        const bool is_open = json_integer_value(length) == -1 && open_axis < 0;
        if (!json_is_integer(length) || (json_integer_value(length) < 0 && !is_open))
            return bad_shape(param);
        open_axis = is_open ? axis : open_axis;
        values->shape[axis] = is_open ? 1 : (size_t)json_integer_value(length);
    }
    size_t bytes;
    if (!array_measure(values, &bytes))
        return REFUSE(HL_WIRE_TOO_LARGE, "'%s': %s", param->name, failure_message());
    if (open_axis >= 0 && bytes)
        values->shape[open_axis] = count / array_count(values);
    return true;
}

static bool settle_shape(const hl_param *param, const json_t *shape, size_t count, array *values)
{
    if (!shape) {
        values->rank = 1;
        values->shape[0] = count;
        return true;
    }
    return read_shape(param, shape, count, values) &&
           (array_count(values) == count ||
            REFUSE(HL_WIRE_ARGUMENT, "the sizes disagree: '%s' is said to be %s, and its data has %zu numbers",
                   param->name, array_shape_text(values), count));
}

static bool join_parts(const hl_param *param, array *values)
{
    const size_t parts = tensor_number_count(param, param->element_size);
    size_t *last = &values->shape[values->rank ? values->rank - 1 : 0];
    if (!parts || !values->rank || (values->rank == 1 ? *last % parts != 0 : *last != parts))
        return REFUSE(HL_WIRE_ARGUMENT, "'%s' holds %s, so its last axis has length %zu", param->name,
                      param->type == HL_STRUCT ? "structs, as bytes" : "complex numbers, as pairs", parts);
    if (values->rank == 1)
        *last /= parts;
    else
        values->rank--;
    values->type = param->type;
    return true;
}

static bool make_argument(const hl_param *param, array *values, hl_arg *arg)
{
    if (has_parts(param) && !join_parts(param, values))
        return false;
    if (values->rank > HL_MAX_RANK)
        return bad_shape(param);
    *arg = (hl_arg){.type = values->type, .rank = values->rank, .data = values->data};
    memcpy(arg->shape, values->shape, sizeof arg->shape);
    return true;
}

bool tensor_from_shape(const hl_param *param, const json_t *shape, hl_arg *arg)
{
    array values;
    return read_datatype(param, NULL, &values) && read_shape(param, shape, 0, &values) &&
           make_argument(param, &values, arg);
}

bool tensor_from_bytes(const hl_param *param, const json_t *datatype, const json_t *shape, struct evbuffer *body,
                       size_t bytes, hl_arg *arg)
{
    array values;
    if (!read_datatype(param, datatype, &values))
        return false;
    if (bytes % values.element_size)
        return REFUSE(HL_WIRE_ARGUMENT, "the %zu bytes of '%s' are no whole number of %s", bytes, param->name,
                      datatypes[values.type]);
    if (!settle_shape(param, shape, bytes / values.element_size, &values))
        return false;
    values.data = pages_make_huge(kept_allocate(bytes, 1), bytes);
    evbuffer_remove(body, values.data, bytes);
    return make_argument(param, &values, arg);
}

/* ---- Numbers in JSON ---- */

/* Strings hold what JSON's numbers cannot. */
static bool read_number(const json_t *json, hl_type type, hl_arg *number)
{
    if (json_is_string(json)) {
        const void *mark = kept_mark();
        const bool ok = literal_number(json_string_value(json), type, number) ||
                        REFUSE(HL_WIRE_ARGUMENT, "%.200s", failure_message());
        kept_release_since(mark);
        return ok;
    }
    *number = json_is_real(json)      ? hl_real(json_real_value(json))
              : json_is_integer(json) ? hl_int(json_integer_value(json))
                                      : hl_int(json_is_true(json));
    return json_is_number(json) || json_is_boolean(json) ||
           REFUSE(HL_WIRE_ARGUMENT, "it is %s, not a number",
                  json_is_array(json)  ? "a list"
                  : json_is_null(json) ? "null"
                                       : "an object");
}

static bool store_number(hl_arg number, hl_type type, void *at)
{
    const long double value = number.type == HL_F64   ? (long double)number.number.f64
                              : number.type == HL_I64 ? (long double)number.number.i64
                                                      : (long double)number.number.u64;
    bool fits;
    if (type_is_floating(type)) {
        number_store(type, at, (double)value);
        fits = type == HL_F64 || !isinf((float)value) || isinf(value);
    } else {
        const int bits = type == HL_BOOL ? 1 : 8 * (int)hl_type_size(type) - type_is_signed(type);
        const long double bound = 2.0L * (long double)(UINT64_C(1) << (bits - 1));
        fits = value == floorl(value) && value < bound && value >= (type_is_signed(type) ? -bound : 0);
        const uint64_t whole = !fits ? 0 : value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
        memcpy(at, &whole, hl_type_size(type));
    }
    return fits || REFUSE(HL_WIRE_ARGUMENT, "%s does not fit in %s", number_text(number.type, &number.number, 17),
                          datatypes[type]);
}

/* `stored` counts the numbers so far, and so ends as the index of one that is refused. */
static bool store_nested(const json_t *json, const array *nesting, int depth, size_t *stored)
{
    if (depth == nesting->rank) {
        hl_arg number;
        if (!read_number(json, nesting->type, &number) ||
            !store_number(number, nesting->type, nesting->data + *stored * nesting->element_size))
            return false;
        ++*stored;
        return true;
    }
    for (size_t i = 0; i < nesting->shape[depth]; i++)
        if (!store_nested(json_array_get(json, i), nesting, depth + 1, stored))
            return false;
    return true;
}

static bool is_regular(const json_t *json, const array *nesting, int depth)
{
    if (depth == nesting->rank)
        return true;
    bool regular = json_is_array(json) && json_array_size(json) == nesting->shape[depth];
    for (size_t i = 0; regular && depth + 1 < nesting->rank && i < nesting->shape[depth]; i++)
        regular = is_regular(json_array_get(json, i), nesting, depth + 1);
    return regular;
}

static bool read_nested(const hl_param *param, const json_t *data, array *values)
{
    for (const json_t *first = data; json_is_array(first); first = json_array_get(first, 0)) {
        if (values->rank == ARRAY_MAX_RANK)
            return REFUSE(HL_WIRE_ARGUMENT, "the data of '%s' has more than %d axes", param->name, HL_MAX_RANK);
        values->shape[values->rank++] = json_array_size(first);
    }
    if (!is_regular(data, values, 0))
        return REFUSE(HL_WIRE_ARGUMENT, "the lists in the data of '%s' differ in length", param->name);
    values->data = kept_allocate(array_count(values), values->element_size);
    size_t stored = 0;
    return store_nested(data, values, 0, &stored) ||
           REFUSE(HL_WIRE_ARGUMENT, "%s%s: %s", param->name, array_index_text(values, stored), problem_text());
}

bool tensor_from_json(const hl_param *param, const json_t *datatype, const json_t *shape, const json_t *data,
                      hl_arg *arg)
{
    if (!param->rank && type_is_complex(param->type) && json_is_number(data))
        return read_number(data, HL_F64, arg);
    array values;
    if (!read_datatype(param, datatype, &values) || !read_nested(param, data, &values))
        return false;
    const array nesting = values;
    if (shape && !settle_shape(param, shape, array_count(&nesting), &values))
        return false;
    if (nesting.rank > 1 && (nesting.rank != values.rank ||
                             memcmp(nesting.shape, values.shape, (size_t)values.rank * sizeof *values.shape) != 0))
        return REFUSE(HL_WIRE_ARGUMENT, "the sizes disagree: '%s' is said to be %s, and its data is nested as %s",
                      param->name, array_shape_text(&values), array_shape_text(&nesting));
    return make_argument(param, &values, arg);
}

static json_t *number_as_json(hl_type type, const void *at)
{
    const hl_arg number = number_load(type, at);
    if (type == HL_BOOL)
        return json_boolean(number.number.u64);
    if (number.type == HL_F64 ? !isfinite(number.number.f64) : number.type == HL_U64 && number.number.i64 < 0)
        return json_string(number_text(type, at, 1));
    return number.type == HL_F64 ? json_real(number.number.f64) : json_integer(number.number.i64);
}

static char *put_number(char *at, hl_type type, const void *from, int digits)
{
    const hl_arg number = number_load(type, from);
    if (type != HL_BOOL && number.type != HL_F64 && (number.type == HL_I64 || number.number.i64 >= 0))
        return decimal_put_integer(at, number.number.i64);
    char *end = number.type == HL_F64 ? decimal_put_real(at, number.number.f64, digits) : NULL;
    if (end)
        return end;
    json_t *json = number_as_json(type, from);
    at += json_dumpb(json, at, DECIMAL_BYTES, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
    json_decref(json);
    return at;
}

void tensor_add_numbers(const hl_param *param, const void *data, size_t bytes, int digits, struct evbuffer *out)
{
    const hl_type type = part_type(param);
    const size_t size = hl_type_size(type);
    char text[TEXT_BYTES + DECIMAL_BYTES + 1], *end = text;
    for (size_t at = 0; at < bytes; at += size) {
        if (end - text > TEXT_BYTES) {
            evbuffer_add(out, text, (size_t)(end - text));
            end = text;
        }
        *end = ',';
        end = put_number(end + (at > 0), type, (const char *)data + at, digits);
    }
    evbuffer_add(out, text, (size_t)(end - text));
}
