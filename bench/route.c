/* Opens, binds and prepares a kernel on one route, for the timed loop. methods.py mirrors these structs. */
#include "base/clock.h"
#include "call.h"

#include <stdlib.h>
#include <string.h>

typedef struct bench_param {
    const char *name;
    const char *type;   /* "f32" */
    const char *number; /* as text, or NULL for an array */
    void *data;
    size_t count;
    bool bound;
    int64_t largest; /* of a number, or 0 */
} bench_param;

typedef struct bench_route {
    hl_entry entry; /* out; these two come first because the generated caller reads them */
    hl_kernel *kernel;
    const char *path, *function, *route;
    int threads;
    bool no_checks;
    double rate_hz, seconds;
    const bench_param *params;
    size_t param_count;
    const char *taken, *shape; /* out */
    double prepare_ms;
} bench_route;

HL_API hl_arg bench_argument(const bench_param *param)
{
    if (param->number && param->type[0] == 'i')
        return hl_int(strtoll(param->number, NULL, 10));
    if (param->number && param->type[0] == 'u')
        return hl_uint(strtoull(param->number, NULL, 10));
    if (param->number)
        return hl_real(strtod(param->number, NULL));
    hl_type type = HL_BOOL;
    while (type < HL_STRUCT && strcmp(hl_type_name(type), param->type) != 0)
        type++;
    return hl_array(type, param->data, param->count);
}

/* The caller closes `kernel`, after a failure too. */
HL_API hl_status bench_route_open(bench_route *route)
{
    hl_options options = {.function = route->function, .threads = route->threads, .no_checks = route->no_checks};
    hl_status status = hl_route_find(route->route, &options.route);
    if (!status)
        status = hl_kernel_open(route->path, &options, &route->kernel);

    hl_arg args[route->param_count + 1], largest[route->param_count + 1];
    hl_hints hints = {.rate_hz = route->rate_hz, .seconds = route->seconds, .one_size = true};
    size_t count = 0;
    for (const bench_param *param = route->params; !status && param < route->params + route->param_count; param++) {
        if (param->bound) {
            status = hl_kernel_bind(route->kernel, param->name, bench_argument(param));
            continue;
        }
        if (param->largest)
            hints = (hl_hints){.largest = largest, .rate_hz = route->rate_hz, .seconds = route->seconds};
        largest[count] = param->largest ? hl_int(param->largest) : (hl_arg){.type = HL_NONE};
        args[count++] = bench_argument(param);
    }
    const int64_t start = hl_now_ns();
    if (!status)
        status = hl_kernel_prepare(route->kernel, args, count, &hints);
    route->prepare_ms = (double)(hl_now_ns() - start) / 1e6;
    if (status)
        return status;

    hl_route taken = hl_kernel_route(route->kernel);
    route->taken = hl_route_name(taken);
    route->shape = hl_kernel_route_report(route->kernel, taken).shape;
    return hl_kernel_entry(route->kernel, &route->entry);
}

HL_API int bench_call_checked(const bench_checked *call, void *const *unused)
{
    (void)unused;
    return hl_kernel_call(call->handle, call->args, call->count, call->result);
}

HL_API int bench_call_halves(const bench_checked *call, void *const *unused)
{
    (void)unused;
    return hl_kernel_submit(call->handle, call->args, call->count) || hl_kernel_wait(call->handle, call->result);
}

/* From this machine's profile, for the prepared call on any route; 0 if there is no prediction. */
HL_API double bench_route_predict(const bench_route *route, const char *name)
{
    hl_route which;
    hl_profile *profile = NULL;
    hl_prediction time;
    const bool failed = hl_route_find(name, &which) || hl_profile_open(NULL, &profile) ||
                        hl_kernel_predict(route->kernel, profile, which, &time);
    hl_profile_close(profile);
    return failed ? 0 : time.total_us;
}
