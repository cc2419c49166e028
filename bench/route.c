/* Opens, binds and prepares a kernel on one route, for the timed loop. methods.py mirrors these structs. */
#include "hotloop.h"

#include <stdlib.h>
#include <string.h>

typedef struct bench_param {
    const char *name;
    const char *type;   /* "f32" */
    const char *number; /* as text, or NULL for an array */
    void *data;
    size_t count;
    bool bound;
} bench_param;

typedef struct bench_route {
    hl_entry entry; /* out; these two come first because the generated caller reads them */
    hl_kernel *kernel;
    const char *path, *function, *route;
    int threads;
    bool no_checks;
    double rate_hz;
    const bench_param *params;
    size_t param_count;
    const char *taken, *shape; /* out */
} bench_route;

static hl_arg argument(const bench_param *param)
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

    hl_arg args[route->param_count + 1];
    size_t count = 0;
    for (const bench_param *param = route->params; !status && param < route->params + route->param_count; param++) {
        if (param->bound)
            status = hl_kernel_bind(route->kernel, param->name, argument(param));
        else
            args[count++] = argument(param);
    }
    if (!status)
        status = hl_kernel_prepare(route->kernel, args, count, &(hl_hints){.rate_hz = route->rate_hz});
    if (status)
        return status;

    hl_route taken = hl_kernel_route(route->kernel);
    route->taken = hl_route_name(taken);
    route->shape = hl_kernel_route_report(route->kernel, taken).shape;
    return hl_kernel_entry(route->kernel, &route->entry);
}
