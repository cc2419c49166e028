/* hotloop explain: what the library made of the parameters, the loops and the routes. */
#include "commands.h"

#include "explain_routes.h"
#include "json.h"
#include "table.h"
#include "text.h"

#include <string.h>

/* ---- Parameters ---- */

static const char *const direction_names[] = {
    [HL_UNUSED] = "unused", [HL_IN] = "in", [HL_OUT] = "out", [HL_INOUT] = "in and out"};

static const char *const origin_names[] = {
    [FROM_NOWHERE] = "missing", [FROM_TEXT] = "given",    [FROM_FILE] = "file", [FROM_SHAPES] = "inferred",
    [FROM_ZEROS] = "zeros",     [FROM_RANDOM] = "random", [FROM_NULL] = "null", [FROM_BUNDLE] = "bundle"};

static const char *movement(const argument *arg)
{
    if (arg->origin == FROM_NULL)
        return "absent";
    if (arg->bound && !arg->param.rank)
        return "bound once";
    if (arg->bound)
        return argument_is_written(arg) ? "bound state, kept between calls" : "bound, copied once";
    if (!arg->param.rank)
        return "in";
    return direction_names[arg->param.direction];
}

static const char *value_text(const argument *arg)
{
    if (arg->param.rank == 0 && arg->param.type != HL_STRUCT)
        return text_format("= %s%s", argument_number_text(arg), arg->origin == FROM_SHAPES ? ", from the shapes" : "");
    if (arg->origin == FROM_FILE)
        return text_format("from %s", arg->text);
    return arg->origin == FROM_RANDOM ? "random values" : "";
}

static void print_parameters(const job *task, FILE *out)
{
    table rows = {.alignment = "llrll"};
    TABLE_ADD(&rows, ROW_FAINT, "name", "type", "size", "moves", "value");
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        TABLE_ADD(&rows, ROW_PLAIN, arg->param.name, array_shape_text(&arg->values),
                  arg->values.data ? text_bytes(array_bytes(&arg->values)) : "", movement(arg), value_text(arg));
    if (task->result.data)
        TABLE_ADD(&rows, ROW_PLAIN, "return", array_shape_text(&task->result), "", "out", "");
    if (task->count || task->result.data) {
        fputs("\nParameters\n", out);
        table_print(&rows, out);
    }
}

static json_t *describe_parameters(const job *task)
{
    json_t *list = json_array();
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++) {
        json_t *item =
            json_pack("{s:o, s:s, s:o, s:b, s:s, s:s}", "name", text_to_json(arg->param.name), "type",
                      hl_type_name(arg->param.type), "shape", shape_to_json(&arg->values), "bound", arg->bound,
                      "direction", arg->param.direction == HL_INOUT ? "inout" : direction_names[arg->param.direction],
                      "source", origin_names[arg->origin]);
        if (argument_is_number(arg))
            json_object_set_new(item, "value", number_to_json(arg->number.type, &arg->number.number));
        json_array_append_new(list, item);
    }
    return list;
}

/* ---- Loops ---- */

/* A loop, and how many times inlining reaches it with the same outcome. */
typedef struct folded_loop {
    const hl_loop_report *loop;
    int times;
} folded_loop;

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_loop(const hl_loop_report *a, const hl_loop_report *b)
{
    return a->line == b->line && a->depth == b->depth && same_text(a->file, b->file) && same_text(a->runs, b->runs) &&
           same_text(a->checks, b->checks) && same_text(a->limit, b->limit) && same_text(a->fix, b->fix);
}

/* The result ends with an entry that has no loop. */
static const folded_loop *fold_loops(const hl_kernel *kernel)
{
    size_t count = 0;
    const hl_loop_report *loops = hl_kernel_loops(kernel, &count);
    folded_loop *folded = kept_allocate(count + 1, sizeof *folded);
    for (size_t i = 0; i < count; i++) {
        folded_loop *entry = folded;
        while (entry->loop && !same_loop(entry->loop, &loops[i]))
            entry++;
        entry->loop = &loops[i];
        entry->times++;
    }
    return folded;
}

static void print_loops(const job *task, FILE *out)
{
    const folded_loop *entry = fold_loops(task->kernel);
    if (!entry->loop)
        return;
    table rows = {.alignment = "llll"};
    TABLE_ADD(&rows, ROW_FAINT, "where", "runs", "checks", "");
    for (; entry->loop; entry++) {
        const hl_loop_report *loop = entry->loop;
        TABLE_ADD(&rows, ROW_PLAIN, text_format("%*s%s:%d", 2 * loop->depth, "", basename(loop->file), loop->line),
                  loop->runs, loop->checks,
                  entry->times > 1 ? text_format("reached from %d places", entry->times) : "");
        if (loop->limit)
            TABLE_ADD(&rows, ROW_PLAIN, "", text_format("held back: %s", loop->limit));
        if (loop->fix)
            TABLE_ADD(&rows, ROW_STRONG, "", text_format("fix: %s", loop->fix));
    }
    fputs("\nLoops\n", out);
    table_print(&rows, out);
}

static json_t *describe_loops(const job *task)
{
    json_t *list = json_array();
    for (const folded_loop *entry = fold_loops(task->kernel); entry->loop; entry++) {
        const hl_loop_report *loop = entry->loop;
        json_array_append_new(list, json_pack("{s:o, s:i, s:i, s:i, s:s, s:s, s:o, s:o}", "file",
                                              text_to_json(loop->file), "line", loop->line, "depth", loop->depth,
                                              "times", entry->times, "runs", loop->runs, "checks", loop->checks,
                                              "limit", text_to_json(loop->limit), "fix", text_to_json(loop->fix)));
    }
    return list;
}

bool command_explain(job *task, FILE *out, json_t *json)
{
    forecast seen;
    if (!job_bind(task, task->kernel) || !job_prepare(task, task->kernel) || !forecast_make(task, &seen))
        return false;
    const hl_function *function = task->function;
    if (json) {
        json_object_update_new(json, json_pack("{s:o, s:b, s:o, s:o}", "fallback", text_to_json(function->fallback),
                                               "has_effects", function->has_effects, "parameters",
                                               describe_parameters(task), "loops", describe_loops(task)));
        routes_describe(task, &seen, json);
        return true;
    }
    fprintf(out, "%s in %s\n", function->name, task->options->file);
    if (function->fallback)
        fprintf(out, "\nIt runs on the CPU from the original file, without checks:\n  %s\n", function->fallback);
    print_parameters(task, out);
    print_loops(task, out);
    routes_print(task, &seen, out);
    return true;
}
