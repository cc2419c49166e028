#include "array.h"

#include "failure.h"
#include "pages.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

typedef union number {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32[2];
    double f64[2];
} number;

array array_like(const hl_param *param)
{
    return (array){.type = param->type,
                   .element_size = param->type == HL_STRUCT ? param->element_size : hl_type_size(param->type),
                   .fields = param->fields,
                   .field_count = param->field_count};
}

bool array_measure(const array *values, size_t *bytes)
{
    /* Empty axes count as 1 here, so that no part of an empty shape overflows either. */
    size_t bound = values->element_size ? values->element_size : 1;
    for (int axis = 0; axis < values->rank; axis++)
        if (values->shape[axis] && (__builtin_mul_overflow(bound, values->shape[axis], &bound) || bound > PTRDIFF_MAX))
            return FAIL(STATUS_FAILED, "%s is too large for any memory", array_shape_text(values));
    *bytes = array_bytes(values);
    return true;
}

size_t array_count(const array *values)
{
    size_t count = 1;
    for (int axis = 0; axis < values->rank; axis++)
        count *= values->shape[axis];
    return count;
}

size_t array_bytes(const array *values)
{
    return array_count(values) * values->element_size;
}

bool array_allocate(array *values)
{
    size_t bytes;
    values->data = NULL;
    if (!array_measure(values, &bytes))
        return false;
    values->data = pages_make_huge(aligned_alloc(CACHE_LINE, (bytes / CACHE_LINE + 1) * CACHE_LINE), bytes);
    if (!values->data)
        return FAIL(STATUS_FAILED, "out of memory for %s (%s)", array_shape_text(values), text_bytes(bytes));
    return true;
}

bool array_zeros(array *values)
{
    if (!array_allocate(values))
        return false;
    memset(values->data, 0, array_bytes(values));
    return true;
}

bool array_copy(const array *from, array *to)
{
    *to = *from;
    if (!array_allocate(to))
        return false;
    memcpy(to->data, from->data, array_bytes(from));
    return true;
}

void array_free(array *values)
{
    free(values->data);
    values->data = NULL;
}

void array_stack(array *values, size_t length)
{
    memmove(values->shape + 1, values->shape, (size_t)values->rank++ * sizeof *values->shape);
    values->shape[0] = length;
}

size_t array_member_count(const array *values)
{
    return values->type == HL_STRUCT ? values->field_count : 1;
}

hl_field array_member(const array *values, size_t index)
{
    return values->type == HL_STRUCT ? values->fields[index] : (hl_field){.name = "", .type = values->type, .count = 1};
}

const char *array_shape_text(const array *values)
{
    const char *lengths = "";
    for (int axis = 0; axis < values->rank; axis++)
        lengths = text_join(lengths, ", ", text_format("%zu", values->shape[axis]));
    return values->rank ? text_format("%s[%s]", hl_type_name(values->type), lengths) : hl_type_name(values->type);
}

const char *array_index_text(const array *values, size_t index)
{
    const char *text = "";
    for (int axis = values->rank - 1; axis >= 0; index /= values->shape[axis--])
        text = text_format("[%zu]%s", index % values->shape[axis], text);
    return text;
}

bool type_is_complex(hl_type type)
{
    return type == HL_C64 || type == HL_C128;
}

bool type_is_floating(hl_type type)
{
    return type == HL_F32 || type == HL_F64 || type_is_complex(type);
}

bool type_is_signed(hl_type type)
{
    return type == HL_I8 || type == HL_I16 || type == HL_I32 || type == HL_I64;
}

static number number_at(hl_type type, const void *at)
{
    number value = {.f64 = {0, 0}};
    memcpy(&value, at, hl_type_size(type));
    return value;
}

hl_arg number_load(hl_type type, const void *at)
{
    number value = number_at(type, at);
    switch (type) {
    case HL_I8:
        return hl_int((int64_t)value.i8);
    case HL_I16:
        return hl_int(value.i16);
    case HL_I32:
        return hl_int(value.i32);
    case HL_I64:
        return hl_int(value.i64);
    case HL_U16:
        return hl_uint(value.u16);
    case HL_U32:
        return hl_uint(value.u32);
    case HL_U64:
        return hl_uint(value.u64);
    case HL_F32:
        return hl_real(value.f32[0]);
    case HL_F64:
        return hl_real(value.f64[0]);
    default:
        return hl_uint(value.u8);
    }
}

double complex number_value(hl_type type, const void *at)
{
    if (!type_is_floating(type)) {
        hl_arg whole = number_load(type, at);
        return type_is_signed(type) ? (double)whole.number.i64 : (double)whole.number.u64;
    }
    number value = number_at(type, at);
    if (type == HL_F32 || type == HL_C64)
        return __builtin_complex((double)value.f32[0], (double)value.f32[1]);
    return __builtin_complex(value.f64[0], value.f64[1]);
}

void number_store(hl_type type, void *at, double complex value)
{
    size_t size = hl_type_size(type);
    number stored;
    if (type == HL_F32 || type == HL_C64)
        stored = (number){.f32 = {(float)creal(value), (float)cimag(value)}};
    else if (type_is_floating(type))
        stored = (number){.f64 = {creal(value), cimag(value)}};
    else if (size == 1)
        stored.i8 = (int8_t)creal(value);
    else if (size == 2)
        stored.i16 = (int16_t)creal(value);
    else if (size == 4)
        stored.i32 = (int32_t)creal(value);
    else
        stored.i64 = (int64_t)creal(value);
    memcpy(at, &stored, size);
}

static const char *real_text(double value, bool single, int digits)
{
    /* %g drops trailing zeros, so starting at 6 digits loses no short form, and keeps 100 from being 1e+02. */
    for (int precision = 6;; precision++) {
        const char *text = text_format("%.*g", precision, value);
        if (precision >= digits || (single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            return text;
    }
}

const char *number_text(hl_type type, const void *at, int digits)
{
    if (type_is_floating(type)) {
        double complex value = number_value(type, at);
        bool single = type == HL_F32 || type == HL_C64;
        const char *real = real_text(creal(value), single, digits);
        if (!type_is_complex(type))
            return real;
        const char *imaginary = real_text(cimag(value), single, digits);
        return text_format("%s%s%sj", real, *imaginary == '-' ? "" : "+", imaginary);
    }
    hl_arg whole = number_load(type, at);
    if (type == HL_BOOL)
        return whole.number.u64 ? "true" : "false";
    return type_is_signed(type) ? text_format("%" PRId64, whole.number.i64) : text_format("%" PRIu64, whole.number.u64);
}
