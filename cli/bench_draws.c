#include "bench_draws.h"

#include "compare.h"
#include "failure.h"
#include "text.h"

#include <string.h>

enum { SMALL_DRAW_BYTES = 4 << 20 };

static bool make_draw(draws *set, draw *made)
{
    const job *task = set->contest->task;
    made->inputs = kept_allocate(task->count + 1, sizeof *made->inputs);
    made->agreed = kept_allocate(task->count + 1, sizeof *made->agreed);
    made->expected = kept_allocate(task->count + 1, sizeof *made->expected);
    made->args = kept_allocate(task->arg_count, sizeof *made->args);
    bench_restore(set->contest);
    if (!bench_renew(set->contest, &(entrant){0}))
        return false;
    for (size_t i = 0, unbound = 0; i < task->count; i++) {
        const argument *arg = &task->arguments[i];
        if (arg->bound)
            continue;
        if (arg->values.data && !array_copy(&arg->values, &made->inputs[i]))
            return false;
        made->args[unbound] = task->args[unbound];
        made->args[unbound++].data = made->inputs[i].data;
    }
    return true;
}

/* The reference has no checks of its own, so a checked route shows first that the arguments are safe. */
static bool compute_draw(draws *set, hl_kernel *checked, hl_kernel *reference, draw *made)
{
    const job *task = set->contest->task;
    if (!make_draw(set, made) || !bench_call(task, checked, &(double){0}))
        return false;
    for (size_t i = 0; i < task->count; i++)
        if (made->inputs[i].data)
            memcpy(task->arguments[i].values.data, made->inputs[i].data, array_bytes(&made->inputs[i]));
    if (!bench_call(task, reference, &(double){0}))
        return false;
    set->output_count = 0;
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++) {
        if (arg->bound || !arg->param.rank || !(job_direction(task, arg) & HL_OUT))
            continue;
        set->output_names[set->output_count] = arg->param.name;
        if (arg->values.data && !array_copy(&arg->values, &made->expected[set->output_count]))
            return false;
        set->output_count++;
    }
    set->output_names[set->output_count] = "the returned value";
    return !task->result.data || array_copy(&task->result, &made->expected[set->output_count++]);
}

bool draws_compute(draws *set)
{
    const job *task = set->contest->task;
    size_t bytes = 0;
    for (size_t i = 0; i < task->count; i++)
        bytes += set->contest->originals[i].data ? array_bytes(&set->contest->originals[i]) : 0;
    set->has_state = task->function->fallback || job_has_state(task);
    set->output_names = kept_allocate(task->count + 1, sizeof *set->output_names);
    const size_t wanted = set->has_state || bytes > SMALL_DRAW_BYTES ? 1 : MOST_DRAWS;
    hl_kernel *checked = NULL, *reference = NULL;
    bool ok = bench_make_ready(task, &(entrant){.route = HL_ROUTE_SERIAL}, false, &checked) &&
              bench_make_ready(task, &(entrant){0}, true, &reference);
    while (ok && set->count < wanted)
        ok = compute_draw(set, checked, reference, &set->all[set->count++]);
    hl_kernel_close(checked);
    hl_kernel_close(reference);
    return ok;
}

const char *draws_compare(const draws *set, const draw *sent, const hl_reply *reply)
{
    if (reply->output_count != set->output_count)
        return "the number of outputs differs";
    for (size_t i = 0; i < set->output_count; i++) {
        const array *expected = &sent->expected[i];
        if (!expected->data)
            continue;
        array got = *expected;
        got.data = reply->outputs[i].data;
        got.rank = reply->outputs[i].rank;
        memcpy(got.shape, reply->outputs[i].shape, sizeof reply->outputs[i].shape);
        if (reply->outputs[i].type != expected->type || array_count(&got) != array_count(expected))
            return text_format("%s has another type or size", set->output_names[i]);
        array *agreed = &sent->agreed[i];
        if (agreed->data && memcmp(agreed->data, got.data, array_bytes(expected)) == 0)
            continue;
        const char *difference =
            compare_arrays(set->output_names[i], expected, &got, set->contest->task->options->tolerance);
        if (difference)
            return difference;
        if (!agreed->data)
            array_copy(&got, agreed);
    }
    return NULL;
}

void draws_free(draws *set)
{
    for (const draw *each = set->all; each < set->all + set->count; each++)
        for (size_t i = 0; i <= set->contest->task->count; i++) {
            array_free(&each->inputs[i]);
            array_free(&each->expected[i]);
            array_free(&each->agreed[i]);
        }
}
