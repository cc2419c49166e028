#include "argument.h"

#include "failure.h"
#include "fill.h"
#include "literal.h"
#include "npy.h"
#include "npy_header.h"
#include "record.h"
#include "text.h"

#include <float.h>
#include <string.h>
#include <unistd.h>

bool argument_is_number(const argument *arg)
{
    return arg->param.rank == 0 && arg->param.type != HL_STRUCT && !type_is_complex(arg->param.type);
}

bool argument_is_read(const argument *arg)
{
    return arg->origin != FROM_NULL && (arg->param.direction == HL_IN || arg->param.direction == HL_INOUT);
}

bool argument_is_written(const argument *arg)
{
    return arg->param.rank && arg->origin != FROM_NULL &&
           (arg->param.direction == HL_OUT || arg->param.direction == HL_INOUT);
}

static bool wrong_type(hl_type found, hl_type wanted)
{
    if (wanted == HL_STRUCT)
        return FAIL(STATUS_FAILED, "it holds %s, but the function takes a struct; save it with a structured dtype",
                    npy_type_name(found));
    const char *fix = found == HL_STRUCT ? "" : text_format("; convert it with astype(np.%s)", npy_type_name(wanted));
    return FAIL(STATUS_FAILED, "it holds %s, but the function takes %s%s", npy_type_name(found), npy_type_name(wanted),
                fix);
}

static bool store_complex(argument *arg, double complex value)
{
    if (!array_allocate(&arg->values))
        return false;
    number_store(arg->param.type, arg->values.data, value);
    return true;
}

/* A scalar is converted, as it would be from text, since NumPy saves Python's numbers as int64 and float64. */
static bool take_scalar(argument *arg, const array *file)
{
    if (file->type == HL_STRUCT || (type_is_complex(file->type) && argument_is_number(arg)))
        return wrong_type(file->type, arg->param.type);
    if (!argument_is_number(arg))
        return store_complex(arg, number_value(file->type, file->data));
    arg->number = number_load(file->type, file->data);
    return true;
}

static bool take_file(argument *arg, array *file, const char *descr, size_t calls)
{
    if (!arg->param.rank) {
        if (array_count(file) != 1)
            return FAIL(STATUS_FAILED, "it holds %s, but the function takes one value", array_shape_text(file));
        file->rank = 0;
        if (arg->param.type != HL_STRUCT)
            return take_scalar(arg, file);
    }
    if (file->type != arg->param.type)
        return wrong_type(file->type, arg->param.type);
    if (arg->stacked && (!file->rank || file->shape[0] != calls))
        return FAIL(STATUS_FAILED, "it holds %s, but --calls %zu needs a leading axis of that length, or --bind %s",
                    array_shape_text(file), calls, arg->param.name);
    if (file->rank - arg->stacked > HL_MAX_RANK)
        return FAIL(STATUS_FAILED, "it has more than %d axes", HL_MAX_RANK);
    if (file->type != HL_STRUCT) {
        arg->values = *file;
        file->data = NULL;
        return true;
    }
    arg->file_element = *file;
    arg->file_element.data = NULL;
    arg->file_descr = descr;
    return record_check(file, &arg->values) && record_convert(file, &arg->values);
}

static bool read_file(argument *arg, size_t calls)
{
    array file = {0};
    const char *descr;
    arg->origin = FROM_FILE;
    bool ok = npy_load(arg->text, &file, &descr) && take_file(arg, &file, descr, calls);
    array_free(&file);
    return ok;
}

/* Whether the text is `word`, alone or before a colon. */
static bool is_filler(const char *text, const char *word)
{
    return strcspn(text, ":") == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

static bool read_filler(argument *arg, origin filler)
{
    const char *colon = strchr(arg->text, ':');
    arg->origin = filler;
    if (colon && !arg->param.rank)
        return FAIL(STATUS_USAGE, "the function takes one value, which has no shape");
    for (const char **length = text_split(colon ? colon + 1 : ""); *length; length++) {
        uint64_t count;
        if (arg->values.rank == HL_MAX_RANK)
            return FAIL(STATUS_USAGE, "it has more than %d axes", HL_MAX_RANK);
        if (!literal_count(*length, 0, PTRDIFF_MAX, &count))
            return false;
        arg->values.shape[arg->values.rank++] = count;
    }
    size_t bytes;
    return array_measure(&arg->values, &bytes);
}

static bool read_text(argument *arg, size_t calls)
{
    const char *text = arg->text;
    hl_type type = arg->param.type;
    if (!*text)
        return FAIL(STATUS_USAGE, "no value follows the =");
    if (strcasecmp(text, "null") == 0) {
        arg->origin = FROM_NULL;
        return arg->param.rank || FAIL(STATUS_USAGE, "only an array can be null");
    }
    if (!argument_is_number(arg) && is_filler(text, "zeros"))
        return read_filler(arg, FROM_ZEROS);
    if (!argument_is_number(arg) && is_filler(text, "random"))
        return read_filler(arg, FROM_RANDOM);

    arg->origin = FROM_TEXT;
    bool is_file = text_ends_with(text, ".npy") || access(text, F_OK) == 0;
    double complex value;
    if (arg->param.rank || type == HL_STRUCT) {
        if (!is_file && literal_complex(text, HL_C128, &value))
            return FAIL(STATUS_USAGE, "the function takes %s here, not a number; give a .npy file",
                        arg->param.rank ? "an array" : "a struct");
        return read_file(arg, calls);
    }
    if (type_is_complex(type) ? literal_complex(text, type, &value) && store_complex(arg, value)
                              : literal_number(text, type, &arg->number))
        return true;
    return is_file && read_file(arg, calls);
}

bool argument_read(argument *arg, size_t calls)
{
    arg->values = array_like(&arg->param);
    arg->stacked = calls && arg->param.rank && !arg->bound;
    return !arg->text || read_text(arg, calls) ||
           FAIL(failure_status(), "%s=%s: %s", arg->param.name, arg->text, failure_message());
}

bool argument_fill(argument *arg, size_t calls, uint64_t seed)
{
    if (arg->stacked)
        array_stack(&arg->values, calls);
    if (!array_zeros(&arg->values))
        return FAIL(STATUS_FAILED, "%s: %s", arg->param.name, failure_message());
    if (arg->origin == FROM_RANDOM) {
        /* Each array has its own stream, so giving one of them leaves the others as they were. */
        for (const char *letter = arg->param.name; *letter; letter++)
            seed = random_next(&seed) ^ (unsigned char)*letter;
        fill_random(&arg->values, &seed);
    }
    return true;
}

bool argument_adopt(argument *arg, const hl_arg *held)
{
    arg->origin = held->rank && !held->data ? FROM_NULL : FROM_BUNDLE;
    if (argument_is_number(arg))
        arg->number = *held;
    if (!held->data)
        return true;
    array view = arg->values;
    view.rank = held->rank;
    view.data = held->data;
    memcpy(view.shape, held->shape, sizeof held->shape);
    return array_copy(&view, &arg->values);
}

hl_arg argument_view(const argument *arg, size_t call)
{
    const array *values = &arg->values;
    if (argument_is_number(arg))
        return arg->number;
    if (arg->origin == FROM_NULL)
        return (hl_arg){.type = arg->param.type, .rank = 1};
    if (!values->data)
        return (hl_arg){.type = HL_NONE};
    hl_arg view = {.type = values->type, .rank = values->rank - arg->stacked, .data = values->data};
    memcpy(view.shape, values->shape + arg->stacked, (size_t)view.rank * sizeof *view.shape);
    if (arg->stacked)
        view.data = values->data + call * (array_bytes(values) / values->shape[0]);
    if (arg->param.rank && !view.rank)
        return hl_array(values->type, view.data, 1);
    return view;
}

const char *argument_number_text(const argument *arg)
{
    if (!argument_is_number(arg))
        return number_text(arg->values.type, arg->values.data, DBL_DECIMAL_DIG);
    if (arg->param.type == HL_F32 && arg->number.type == HL_F64)
        return number_text(HL_F32, &(float){(float)arg->number.number.f64}, DBL_DECIMAL_DIG);
    return number_text(arg->number.type, &arg->number.number, DBL_DECIMAL_DIG);
}
