#include "job.h"

#include "failure.h"
#include "literal.h"
#include "text.h"

#include <string.h>

/* ---- Matching names ---- */

static argument *find_argument(job *task, const char *name)
{
    for (size_t i = 0; i < task->count; i++)
        if (strcmp(task->arguments[i].param.name, name) == 0)
            return &task->arguments[i];
    for (size_t i = 0; i < task->function->global_count; i++)
        if (strcmp(task->function->globals[i].name, name) == 0) {
            task->arguments[task->count] = (argument){.param = task->function->globals[i], .bound = true};
            return &task->arguments[task->count++];
        }
    return NULL;
}

static bool unknown_name(const hl_function *function, const char *where, const char *name)
{
    const char **names = kept_allocate(function->param_count + function->global_count + 1, sizeof *names);
    const char *params = "", *globals = "";
    for (size_t i = 0; i < function->param_count; i++) {
        names[i] = function->params[i].name;
        params = text_join(params, ", ", names[i]);
    }
    for (size_t i = 0; i < function->global_count; i++) {
        names[function->param_count + i] = function->globals[i].name;
        globals = text_join(globals, ", ", function->globals[i].name);
    }
    const char *advice = text_suggestion(name, names);
    if (!*advice && function->fallback)
        advice =
            text_format(", and its globals cannot be set, as it runs from the original file (%s)", function->fallback);
    return FAIL(STATUS_USAGE, "%s%s(%s) has no parameter%s '%s'%s", where, function->name, params,
                *globals ? text_format(" or global (%s)", globals) : "", name, advice);
}

static bool match_names(job *task)
{
    for (const char **word = task->options->assignments; *word; word++) {
        const char *equals = strchr(*word, '=');
        if (!equals || equals == *word)
            return FAIL(STATUS_USAGE, "'%s' is not of the form name=value%s", *word,
                        text_ends_with(*word, ".c") ? "; add another source with --link" : "");
        const char *name = text_format("%.*s", (int)(equals - *word), *word);
        argument *arg = find_argument(task, name);
        if (!arg)
            return unknown_name(task->function, "", name);
        if (arg->text)
            return FAIL(STATUS_USAGE, "%s is given twice: as '%s' and as '%s'", name, arg->text, equals + 1);
        arg->text = equals + 1;
    }
    for (const char **name = task->options->bound; *name; name++) {
        argument *arg = find_argument(task, *name);
        if (!arg)
            return unknown_name(task->function, "--bind: ", *name);
        if (!arg->text && (size_t)(arg - task->arguments) >= task->function->param_count)
            task->count--; /* a global is bound already, to its initial value */
        arg->bound = true;
    }
    return true;
}

/* ---- Supplying what was left out ---- */

static bool awaits_fill(const argument *arg)
{
    return (arg->origin == FROM_ZEROS || arg->origin == FROM_RANDOM) && !arg->values.data;
}

static bool is_served(const job *task)
{
    return task->options->command == COMMAND_SERVE;
}

/* Results must not depend on values that the user never gave. */
static bool may_be_invented(const job *task, const argument *arg)
{
    const bool is_kept = arg->bound && (is_served(task) || task->options->command == COMMAND_BUILD);
    return task->options->command != COMMAND_RUN && !is_kept;
}

static bool only_shape_counts(const job *task, const argument *arg)
{
    return task->options->command == COMMAND_BUILD && !arg->bound;
}

/* Decides what an array that was not given holds, and leaves its origin alone if only the user can say. */
static void choose_filler(const job *task, argument *arg, bool empty)
{
    if (arg->param.direction == HL_OUT || arg->param.direction == HL_UNUSED || empty || only_shape_counts(task, arg))
        arg->origin = FROM_ZEROS;
    else if (may_be_invented(task, arg) && !arg->param.steers)
        arg->origin = FROM_RANDOM;
}

/* How to give an argument that is still missing, and why it is needed. */
static const char *request(const job *task, const argument *arg, bool sized)
{
    const char *name = arg->param.name, *type = hl_type_name(arg->param.type);
    if (!arg->param.rank && arg->param.type == HL_STRUCT)
        return text_format("%s=FILE.npy (a struct)", name);
    if (!arg->param.rank)
        return text_format("%s=NUMBER (%s)", name, type);
    const char *length = sized ? "" : ":LENGTH";
    if (arg->origin != FROM_NOWHERE)
        return text_format("%s=FILE.npy or %s=%s:LENGTH (%s array, whose length is not known)", name, name,
                           arg->origin == FROM_ZEROS ? "zeros" : "random", type);
    if (may_be_invented(task, arg))
        return text_format("%s=FILE.npy (%s array that may reach a subscript, a loop bound or a divisor), "
                           "or %s=random%s if 0 to 100 will do",
                           name, type, name, length);
    if (arg->param.direction == HL_INOUT)
        return text_format("%s=FILE.npy or %s=zeros%s (%s array that is written, but whose first contents may matter)",
                           name, name, length, type);
    return text_format("%s=FILE.npy (%s array)", name, type);
}

static void take_inferred(const job *task, argument *arg, const hl_arg *inferred)
{
    bool known = inferred->type != HL_NONE;
    if (argument_is_number(arg) && arg->origin == FROM_NOWHERE && known) {
        arg->number = *inferred;
        arg->origin = FROM_SHAPES;
    }
    if (!arg->param.rank || arg->values.data || arg->origin == FROM_NULL)
        return;
    bool empty = false;
    arg->values.rank = known ? inferred->rank : 0;
    for (int axis = 0; axis < arg->values.rank; axis++) {
        arg->values.shape[axis] = inferred->shape[axis];
        empty |= inferred->shape[axis] == 0;
    }
    if (arg->origin == FROM_NOWHERE)
        choose_filler(task, arg, empty);
    if (!known && !arg->text && arg->param.direction == HL_UNUSED)
        arg->origin = FROM_NULL;
}

static bool fill_sized(job *task)
{
    for (argument *arg = task->arguments; arg < task->arguments + task->count; arg++) {
        if (!awaits_fill(arg) || (arg->param.rank && !arg->values.rank))
            continue;
        const bool stays_untouched = arg->param.rank && only_shape_counts(task, arg) && !arg->param.steers;
        if (!(stays_untouched ? array_allocate(&arg->values)
                              : argument_fill(arg, task->options->calls, task->options->seed)))
            return false;
    }
    return true;
}

static bool ask_for_missing(const job *task)
{
    const argument *end = task->arguments + task->count;
    bool lacks_number = false;
    for (const argument *arg = task->arguments; arg < end; arg++)
        lacks_number |= argument_is_number(arg) && arg->origin == FROM_NOWHERE;
    const char *requests = "";
    for (const argument *arg = task->arguments; arg < end; arg++) {
        /* An array's length may follow from a missing number, so it is asked for only after those. */
        bool sized = arg->values.rank || (lacks_number && !is_served(task));
        if (is_served(task) && !arg->bound)
            continue;
        if (arg->origin == FROM_NOWHERE || (awaits_fill(arg) && !sized))
            requests = text_format("%s\n  %s", requests, request(task, arg, sized));
    }
    return !*requests || FAIL(STATUS_USAGE, "%s is missing arguments; give%s", task->function->name, requests);
}

static bool complete(job *task)
{
    if (!fill_sized(task))
        return false;
    size_t count = task->function->param_count;
    /* A bundle's own sizes are no request to use only the start of a longer array. */
    for (size_t i = 0; i < count; i++)
        task->args[i] = task->arguments[i].origin == FROM_BUNDLE ? (hl_arg){.type = HL_NONE}
                                                                 : argument_view(&task->arguments[i], 0);
    if (!succeeded(hl_kernel_infer_strictly(task->kernel, task->args)))
        return false;
    for (size_t i = 0; i < count; i++)
        take_inferred(task, &task->arguments[i], &task->args[i]);
    return ask_for_missing(task) && fill_sized(task);
}

/* ---- The job ---- */

/* A bundle comes with its bindings. */
static bool read_argument(const job *task, argument *arg)
{
    hl_arg held = {.type = HL_NONE};
    if (arg < task->arguments + task->function->param_count &&
        !succeeded(hl_kernel_binding(task->kernel, arg->param.name, &held)))
        return false;
    arg->bound |= held.type != HL_NONE;
    return argument_read(arg, task->options->calls) &&
           (arg->text || held.type == HL_NONE || argument_adopt(arg, &held));
}

bool job_open(const options *parsed, hl_route route, job *opened)
{
    *opened = (job){.options = parsed};
    hl_options library = parsed->library;
    library.route = route;
    if (!succeeded(hl_kernel_open(parsed->file, &library, &opened->kernel)))
        return failure_status() == STATUS_USAGE && !library.function &&
               FAIL(STATUS_USAGE, "%s (see --function)", failure_message());
    const hl_function *function = opened->function = hl_kernel_function(opened->kernel);
    opened->arguments = kept_allocate(function->param_count + function->global_count, sizeof *opened->arguments);
    opened->args = kept_allocate(function->param_count, sizeof *opened->args);
    for (; opened->count < function->param_count; opened->count++)
        opened->arguments[opened->count].param = function->params[opened->count];
    if (!match_names(opened))
        return false;
    for (size_t i = 0; i < opened->count; i++)
        if (!read_argument(opened, &opened->arguments[i]))
            return false;
    if (!complete(opened))
        return false;
    job_select(opened, 0);
    if (function->result.type == HL_NONE)
        return true;
    opened->result = array_like(&function->result);
    if (parsed->calls)
        array_stack(&opened->result, parsed->calls);
    return array_zeros(&opened->result);
}

void job_close(job *task)
{
    hl_kernel_close(task->kernel);
    for (size_t i = 0; i < task->count; i++)
        array_free(&task->arguments[i].values);
    array_free(&task->result);
}

bool job_bind(const job *task, hl_kernel *kernel)
{
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (arg->bound && !succeeded(hl_kernel_bind(kernel, arg->param.name, argument_view(arg, 0))))
            return false;
    return true;
}

static bool read_largest(const job *task, const char *word, hl_arg *largest)
{
    const size_t length = strcspn(word, "=");
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; largest += !arg++->bound)
        if (!arg->bound && argument_is_number(arg) && word[length] && strlen(arg->param.name) == length &&
            strncmp(arg->param.name, word, length) == 0)
            return literal_number(word + length + 1, arg->param.type, largest);
    return FAIL(STATUS_USAGE, "--largest: '%s' is not name=value for an unbound number of %s", word,
                task->function->name);
}

bool job_largest(const job *task, const hl_arg **largest)
{
    hl_arg *args = *task->options->largest ? kept_allocate(task->arg_count + 1, sizeof *args) : NULL;
    *largest = args;
    for (const char **word = task->options->largest; *word; word++)
        if (!read_largest(task, *word, args))
            return false;
    return true;
}

bool job_prepare(const job *task, hl_kernel *kernel)
{
    const options *parsed = task->options;
    const hl_arg *largest;
    if (!job_largest(task, &largest))
        return false;
    const hl_hints hints = {.largest = largest,
                            .rate_hz = parsed->rate_hz,
                            .seconds = parsed->budget,
                            .one_size = parsed->command != COMMAND_EXPLAIN && !is_served(task)};
    return succeeded(hl_kernel_prepare(kernel, task->args, task->arg_count, &hints));
}

bool job_read_state(hl_kernel *kernel, const argument *arg, array *into)
{
    hl_arg view = argument_view(arg, 0);
    view.data = into->data;
    return succeeded(hl_kernel_read(kernel, arg->param.name, view));
}

bool job_has_state(const job *task)
{
    for (size_t i = 0; i < task->function->global_count; i++)
        if (task->function->globals[i].direction == HL_INOUT)
            return true;
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (arg->bound && argument_is_read(arg) && argument_is_written(arg))
            return true;
    return false;
}

bool job_takes_null(const job *task)
{
    for (const argument *arg = task->arguments; arg < task->arguments + task->function->param_count; arg++)
        if (arg->origin == FROM_NULL || (!arg->bound && arg->param.rank && arg->param.direction == HL_UNUSED))
            return true;
    return false;
}

hl_direction job_direction(const job *task, const argument *arg)
{
    return arg->param.may_be_written && job_takes_null(task) ? HL_INOUT : arg->param.direction;
}

void job_select(job *task, size_t call)
{
    task->arg_count = 0;
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        if (!arg->bound)
            task->args[task->arg_count++] = argument_view(arg, call);
}
