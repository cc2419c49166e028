/* hotloop bench: prepare each route, check it against the reference, and time those that pass. */
#include "bench.h"

#include "bench_server.h"
#include "commands.h"
#include "compare.h"
#include "failure.h"
#include "text.h"

#include <stdlib.h>

static void list_entrants(bench *contest)
{
    const options *parsed = contest->task->options;
    for (size_t i = 0; i < parsed->route_count; i++)
        contest->entrants[contest->count++].route = parsed->routes[i];
    if (contest->count)
        return;
    for (hl_route route = 0; route < HL_ROUTE_COUNT; route++)
        if (route != HL_ROUTE_AUTO && route != HL_ROUTE_GPU_SERIAL)
            contest->entrants[contest->count++].route = route;
    contest->entrants[contest->count++].route = HL_ROUTE_AUTO;
}

static bool keep_originals(bench *contest)
{
    const job *task = contest->task;
    for (size_t i = 0; i < task->count; i++) {
        const argument *arg = &task->arguments[i];
        if (!arg->bound && arg->param.rank && arg->values.data && !array_copy(&arg->values, &contest->originals[i]))
            return false;
    }
    return true;
}

bool bench_make_ready(const job *task, const entrant *row, bool reference, hl_kernel **kernel)
{
    hl_options library = task->options->library;
    library.route = row->route;
    library.baseline = row->baseline;
    library.threads = row->threads ? row->threads : library.threads;
    library.reference = reference;
    /* A deadline slows the original file down, which would flatter the routes. */
    library.deadline_seconds = reference || row->baseline ? 0 : library.deadline_seconds;
    return succeeded(hl_kernel_open(task->options->file, &library, kernel)) && job_bind(task, *kernel) &&
           job_prepare(task, *kernel);
}

/* Copies what the kernel's last call wrote, state included, into `results`, which is laid out like `expected`. */
static bool collect(const job *task, hl_kernel *kernel, array *results)
{
    for (size_t i = 0; i < task->count; i++) {
        const argument *arg = &task->arguments[i];
        if (argument_is_written(arg) &&
            (!array_copy(&arg->values, &results[i]) || (arg->bound && !job_read_state(kernel, arg, &results[i]))))
            return false;
    }
    return !task->result.data || array_copy(&task->result, &results[task->count]);
}

static void free_arrays(const job *task, array *arrays)
{
    for (size_t i = 0; i <= task->count; i++)
        array_free(&arrays[i]);
}

static bool run_reference(bench *contest)
{
    hl_kernel *kernel = NULL;
    double elapsed_us;
    bench_progress("running the reference");
    bench_restore(contest);
    contest->has_expected = bench_make_ready(contest->task, &(entrant){0}, true, &kernel) &&
                            bench_call(contest->task, kernel, &elapsed_us) &&
                            collect(contest->task, kernel, contest->expected);
    hl_kernel_close(kernel);
    return contest->has_expected || FAIL(STATUS_FAILED, "cannot run the reference: %s", failure_message());
}

/* The reference has no checks of its own, so it runs only once a route has shown that the arguments are safe. */
static bool check_result(bench *contest, entrant *row)
{
    const job *task = entrant_task(contest, row);
    array *got = kept_allocate(task->count + 1, sizeof *got);
    bool ok = collect(task, row->kernel, got) && (contest->has_expected || run_reference(contest));
    for (size_t i = 0; ok && !row->fault && i <= task->count; i++) {
        if (!got[i].data)
            continue;
        const char *name = i < task->count ? task->arguments[i].param.name : "the returned value";
        const char *difference = compare_arrays(name, &contest->expected[i], &got[i], task->options->tolerance);
        if (difference)
            row->fault = text_format("differs from the reference: %s", difference);
    }
    free_arrays(task, got);
    return ok;
}

bool bench_admit(bench *contest, entrant *row)
{
    const job *task = entrant_task(contest, row);
    bench_restore(contest);
    double start = now_us();
    bool ok = bench_make_ready(task, row, false, &row->kernel);
    row->prepare_us = now_us() - start;
    if (ok && bench_call(task, row->kernel, &row->first_call_us)) {
        if (!check_result(contest, row))
            return false;
    } else if (failure_status() == STATUS_DECLINED) {
        row->declined = failure_message();
    } else if (contest->has_expected) {
        row->fault = failure_message();
    } else {
        return false; /* no route has worked, so the kernel or its arguments are the likely cause */
    }
    return bench_rest(row);
}

static bool verdict(const bench *contest)
{
    const entrant *end = contest->entrants + contest->count;
    for (const entrant *row = contest->entrants; row < end; row++)
        if (row->fault)
            return FAIL(STATUS_FAILED, "%s was not timed: %s", hl_route_name(row->route), row->fault);
    for (const entrant *row = contest->entrants; row < end; row++)
        if (row->declined && contest->task->options->route_count)
            return fail_declined(row->route, row->declined);
    return true;
}

bool bench_open(job *task, size_t most_entrants, bench *contest)
{
    *contest = (bench){.task = task,
                       .originals = kept_allocate(task->count + 1, sizeof(array)),
                       .expected = kept_allocate(task->count + 1, sizeof(array)),
                       .entrants = kept_allocate(most_entrants, sizeof(entrant)),
                       .random = task->options->seed};
    const hl_function *function = task->function;
    if (function->has_effects && !task->options->allow_effects)
        return FAIL(STATUS_FAILED,
                    "%s may print or call unknown code (%s), and timing would repeat that many thousands of times; "
                    "pass --allow-effects to time it all the same",
                    function->name, function->fallback ? function->fallback : task->options->file);
    return keep_originals(contest);
}

void bench_close(bench *contest)
{
    for (size_t i = 0; i < contest->count; i++) {
        hl_kernel_close(contest->entrants[i].kernel);
        free(contest->entrants[i].samples);
    }
    free_arrays(contest->task, contest->expected);
    free_arrays(contest->task, contest->originals);
}

bool command_bench(job *task, FILE *out, json_t *json)
{
    const network_options *network = task->options->network;
    if (network->server && task->options->route_count)
        return FAIL(STATUS_USAGE, "--route: with --server it is the server that chooses the route");
    if (network->server)
        return bench_server(task, out, json);
    if (network->connections || network->token_file)
        return FAIL(STATUS_USAGE, "--connections and --token-file need --server");
    bench contest;
    bool ok = bench_open(task, HL_ROUTE_COUNT, &contest);
    list_entrants(&contest);
    for (size_t i = 0; ok && i < contest.count; i++) {
        bench_progress(text_format("preparing %s", hl_route_name(contest.entrants[i].route)));
        ok = bench_admit(&contest, &contest.entrants[i]);
    }
    free_arrays(task, contest.expected);
    ok = ok && bench_time(&contest);
    bench_progress("");
    if (ok && json)
        bench_describe(&contest, json);
    else if (ok)
        bench_print(&contest, out);
    bench_close(&contest);
    return ok && verdict(&contest);
}
