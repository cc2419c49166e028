#include "api/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow number is the first bytes of its bits");

static const struct {
    const char *name;
    size_t size;
    int64_t least;
    uint64_t greatest;
} types[] = {[HL_NONE] = {"none"},
             [HL_BOOL] = {"bool", 1, 0, 1},
             [HL_I8] = {"i8", 1, INT8_MIN, INT8_MAX},
             [HL_I16] = {"i16", 2, INT16_MIN, INT16_MAX},
             [HL_I32] = {"i32", 4, INT32_MIN, INT32_MAX},
             [HL_I64] = {"i64", 8, INT64_MIN, INT64_MAX},
             [HL_U8] = {"u8", 1, 0, UINT8_MAX},
             [HL_U16] = {"u16", 2, 0, UINT16_MAX},
             [HL_U32] = {"u32", 4, 0, UINT32_MAX},
             [HL_U64] = {"u64", 8, 0, UINT64_MAX},
             [HL_F32] = {"f32", 4},
             [HL_F64] = {"f64", 8},
             [HL_C64] = {"c64", 8},
             [HL_C128] = {"c128", 16},
             [HL_STRUCT] = {"struct"}};

const char *hl_type_name(hl_type type)
{
    return (size_t)type < HL_COUNT(types) ? types[type].name : "unknown";
}

size_t hl_type_size(hl_type type)
{
    return (size_t)type < HL_COUNT(types) ? types[type].size : 0;
}

hl_arg hl_int(int64_t value)
{
    return (hl_arg){.type = HL_I64, .number.i64 = value};
}

hl_arg hl_uint(uint64_t value)
{
    return (hl_arg){.type = HL_U64, .number.u64 = value};
}

hl_arg hl_real(double value)
{
    return (hl_arg){.type = HL_F64, .number.f64 = value};
}

hl_arg hl_array(hl_type type, const void *data, size_t count)
{
    return (hl_arg){.type = type, .rank = 1, .data = (void *)data, .shape = {count}};
}

uint64_t hl_number_load(hl_type type, const void *element)
{
    uint64_t bits = 0;
    memcpy(&bits, element, types[type].size);
    const uint64_t sign = -(uint64_t)types[type].least;
    return (bits ^ sign) - sign;
}

#define EXTREMES_CASE(name, c_type)                                   \
    case name: {                                                      \
        const c_type *numbers = elements;                             \
        c_type least = count ? numbers[0] : 0, greatest = least;      \
        for (size_t i = 0; i < count; i++) {                          \
            least = numbers[i] < least ? numbers[i] : least;          \
            greatest = numbers[i] > greatest ? numbers[i] : greatest; \
        }                                                             \
        extremes[0] = hl_number_load(type, &least);                   \
        extremes[1] = hl_number_load(type, &greatest);                \
        break;                                                        \
    }

void hl_number_extremes(hl_type type, const void *elements, size_t count, uint64_t extremes[2])
{
    switch (type) {
        EXTREMES_CASE(HL_I8, int8_t)
        EXTREMES_CASE(HL_I16, int16_t)
        EXTREMES_CASE(HL_I32, int32_t)
        EXTREMES_CASE(HL_I64, int64_t)
        EXTREMES_CASE(HL_U8, uint8_t)
        EXTREMES_CASE(HL_U16, uint16_t)
        EXTREMES_CASE(HL_U32, uint32_t)
        EXTREMES_CASE(HL_U64, uint64_t)
    default:
        break;
    }
}

hl_arg hl_number_as_arg(hl_type type, uint64_t bits)
{
    return type == HL_U64 ? hl_uint(bits) : hl_int((int64_t)bits);
}

__attribute__((cold)) static hl_status does_not_fit(const hl_param *param, const hl_arg *arg)
{
    char value[32];
    if (arg->type == HL_F64)
        snprintf(value, sizeof value, "%.15g", arg->number.f64);
    else if (arg->type == HL_I64)
        snprintf(value, sizeof value, "%" PRId64, arg->number.i64);
    else
        snprintf(value, sizeof value, "%" PRIu64, arg->number.u64);
    if (!hl_type_is_integer(param->type))
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' is %s, and %s is too large for that", param->name,
                       hl_type_name(param->type), value);
    return hl_fail(HL_ERROR_ARGUMENT, "'%s' is %s, a whole number from %" PRId64 " to %" PRIu64 ", and cannot be %s",
                   param->name, hl_type_name(param->type), types[param->type].least, types[param->type].greatest,
                   value);
}

static bool convert_to_integer(hl_type type, const hl_arg *arg, uint64_t *bits)
{
    bool negative = arg->type == HL_I64 && arg->number.i64 < 0;
    *bits = arg->number.u64;
    if (arg->type == HL_F64) {
        const double value = arg->number.f64;
        if (!(value >= -0x1p63 && value < 0x1p64) || value != trunc(value))
            return false;
        negative = value < 0;
        *bits = negative ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
    return negative ? (int64_t)*bits >= types[type].least : *bits <= types[type].greatest;
}

#define NUMBER_AS(float_type, arg)                           \
    ((arg)->type == HL_F64   ? (float_type)(arg)->number.f64 \
     : (arg)->type == HL_I64 ? (float_type)(arg)->number.i64 \
                             : (float_type)(arg)->number.u64)

static bool convert_to_float(hl_type type, const hl_arg *arg, uint64_t *bits)
{
    const double wide = NUMBER_AS(double, arg);
    memcpy(bits, &wide, sizeof wide);
    if (type == HL_F64)
        return true;
    const float narrow = NUMBER_AS(float, arg);
    uint32_t narrow_bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    *bits = narrow_bits;
    return !isinf(narrow) || isinf(wide);
}

hl_status hl_number_convert(const hl_param *param, const hl_arg *arg, uint64_t *bits)
{
    if (hl_arg_is_number(arg)) {
        const bool fits = hl_type_is_integer(param->type) ? convert_to_integer(param->type, arg, bits)
                                                          : convert_to_float(param->type, arg, bits);
        return fits ? HL_OK : does_not_fit(param, arg);
    }
    if (arg->rank == 0 && arg->data && arg->type == param->type) {
        *bits = hl_number_load(param->type, arg->data);
        return HL_OK;
    }
    return hl_fail(HL_ERROR_ARGUMENT, "'%s' needs a number (%s), and was given %s", param->name,
                   hl_type_name(param->type), arg->type == HL_NONE ? "nothing" : "something else");
}
