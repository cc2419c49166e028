/* hotloop run: make the calls, then write or summarise the results. */
#include "commands.h"

#include "failure.h"
#include "json.h"
#include "output.h"
#include "table.h"
#include "text.h"

#include <float.h>
#include <math.h>

enum { SHOWN_NUMBERS = 8, SHOWN_DIGITS = 6 };

static size_t list_outputs(const job *task, output *outputs)
{
    size_t count = 0;
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (argument_is_written(arg))
            outputs[count++] = (output){.name = arg->param.name, .values = &arg->values, .source = arg};
    if (task->result.data)
        outputs[count++] = (output){.name = "return", .values = &task->result};
    const char *folder = task->options->out;
    for (size_t i = 0; folder && i < count; i++)
        outputs[i].path = text_format("%s%s%s.npy", folder, text_ends_with(folder, "/") ? "" : "/", outputs[i].name);
    return count;
}

static bool make_calls(job *task, size_t calls)
{
    if (!job_bind(task, task->kernel) || !job_prepare(task, task->kernel))
        return false;
    for (size_t call = 0; call < calls; call++) {
        job_select(task, call);
        void *result = task->result.data ? task->result.data + call * task->result.element_size : NULL;
        if (!succeeded(hl_kernel_call(task->kernel, task->args, task->arg_count, result)))
            return calls > 1 &&
                   FAIL(failure_status(), "%s (in slice %zu of --calls %zu)", failure_message(), call, calls);
    }
    for (argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (arg->bound && argument_is_written(arg) && !job_read_state(task->kernel, arg, &arg->values))
            return false;
    return true;
}

static const char *element_text(const array *values, size_t index, int digits)
{
    const char *element = values->data + index * values->element_size, *members = "";
    if (values->type != HL_STRUCT)
        return number_text(values->type, element, digits);
    for (size_t m = 0; m < values->field_count && m < SHOWN_NUMBERS; m++) {
        const hl_field *field = &values->fields[m];
        const char *first = field->count ? number_text(field->type, element + field->offset, digits) : "";
        members = text_join(members, ", ", text_format("%s=%s%s", field->name, first, field->count > 1 ? " ..." : ""));
    }
    return text_format("{%s%s}", members, values->field_count > SHOWN_NUMBERS ? ", ..." : "");
}

/* Floats are spared the general conversion, which would take longer than most kernels. */
static double real_value(hl_type type, const void *at)
{
    return type == HL_F32 ? *(const float *)at : type == HL_F64 ? *(const double *)at : creal(number_value(type, at));
}

static const char *range_text(const array *values)
{
    if (values->type == HL_STRUCT || type_is_complex(values->type))
        return "";
    const char *lowest = NULL, *highest = NULL, *end = values->data + array_bytes(values);
    double low = INFINITY, high = -INFINITY;
    size_t nans = 0;
    for (const char *at = values->data; at < end; at += values->element_size) {
        double value = real_value(values->type, at);
        nans += isnan(value) != 0;
        if (value <= low) {
            low = value;
            lowest = at;
        }
        if (value >= high) {
            high = value;
            highest = at;
        }
    }
    if (!lowest || !highest)
        return "  (all NaN)";
    return text_format("  (min %s, max %s%s)", number_text(values->type, lowest, SHOWN_DIGITS),
                       number_text(values->type, highest, SHOWN_DIGITS), nans ? text_format(", %zu NaN", nans) : "");
}

static const char *summary(const array *values)
{
    size_t count = array_count(values), most = values->type == HL_STRUCT ? 1 : SHOWN_NUMBERS;
    if (count <= 1)
        return count ? element_text(values, 0, DBL_DECIMAL_DIG) : "empty";
    const char *text = "";
    for (size_t i = 0; i < (count <= most ? count : (most + 1) / 2); i++)
        text = text_join(text, " ", element_text(values, i, SHOWN_DIGITS));
    if (count <= most)
        return text;
    return text_format("%s ... %s%s", text, element_text(values, count - 1, SHOWN_DIGITS), range_text(values));
}

static void print_outputs(const job *task, const output *outputs, size_t count, FILE *out)
{
    size_t calls = task->options->calls;
    fprintf(out, "%s ran%s on %s%s\n", task->function->name, calls > 1 ? text_format(" %zu times", calls) : "",
            hl_route_name(hl_kernel_route(task->kernel)), count ? "" : ", and has no results");
    table rows = {.alignment = "lll"};
    for (const output *item = outputs; item < outputs + count; item++)
        TABLE_ADD(&rows, ROW_PLAIN, item->name, array_shape_text(item->values),
                  item->path ? item->path : summary(item->values));
    table_print(&rows, out);
}

static void describe_outputs(const job *task, const output *outputs, size_t count, json_t *json)
{
    json_t *list = json_array();
    for (const output *item = outputs; item < outputs + count; item++)
        json_array_append_new(list, json_pack("{s:o, s:s, s:o, s:o}", "name", text_to_json(item->name), "type",
                                              hl_type_name(item->values->type), "shape", shape_to_json(item->values),
                                              "file", text_to_json(item->path)));
    json_object_set_new(json, "route", json_string(hl_route_name(hl_kernel_route(task->kernel))));
    json_object_set_new(json, "fallback", text_to_json(task->function->fallback));
    json_object_set_new(json, "outputs", list);
    const array *result = &task->result;
    if (result->data && result->type != HL_STRUCT)
        json_object_set_new(json, "return",
                            number_to_json(result->type, result->data + array_bytes(result) - result->element_size));
}

bool command_run(job *task, FILE *out, json_t *json)
{
    const options *parsed = task->options;
    output *outputs = kept_allocate(task->count + 1, sizeof *outputs);
    size_t count = list_outputs(task, outputs);
    if ((parsed->out && !outputs_check(task, outputs, count)) || !make_calls(task, parsed->calls ? parsed->calls : 1) ||
        (parsed->out && !outputs_write(parsed->out, outputs, count)))
        return false;
    if (json)
        describe_outputs(task, outputs, count, json);
    else
        print_outputs(task, outputs, count, out);
    return true;
}
