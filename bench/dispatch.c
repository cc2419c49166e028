/* bench_dispatch SCALE.c: what `auto` adds to a call on `serial`, in nanoseconds, as JSON. */
#include "base/clock.h"
#include "base/error.h"

#include <math.h>
#include <stdio.h>

enum { N = 16, LARGEST = 1 << 22, CALLS = 2000, ROUNDS = 500 };

typedef struct caller {
    hl_kernel *kernel;
    hl_status (*scale)(hl_kernel *, int, const float *, float *);
    double ns[2]; /* the best round with one size, and with a new size in every call */
} caller;

static float x[N], y[N];

static hl_status open_caller(const char *path, hl_route route, caller *c)
{
    const hl_arg sample[] = {hl_int(N), hl_array(HL_F32, x, N), hl_array(HL_F32, y, N)}, largest[3] = {hl_int(LARGEST)};
    hl_entry entry;
    *c = (caller){.ns = {INFINITY, INFINITY}};
    HL_TRY(hl_kernel_open(path, &(hl_options){.route = route}, &c->kernel));
    HL_TRY(hl_kernel_prepare(c->kernel, sample, 3, &(hl_hints){.largest = largest}));
    HL_TRY(hl_kernel_entry(c->kernel, &entry));
    c->scale = (__typeof__(c->scale))entry;
    return HL_OK;
}

static hl_status time_round(caller *c, int varies)
{
    const int64_t start = hl_now_ns();
    for (int call = 0; call < CALLS; call++)
        HL_TRY(c->scale(c->kernel, N - (call & varies), x, y));
    c->ns[varies] = fmin(c->ns[varies], (double)(hl_now_ns() - start) / CALLS);
    return HL_OK;
}

static hl_status compare(const char *path, caller *forced, caller *chosen)
{
    HL_TRY(open_caller(path, HL_ROUTE_SERIAL, forced));
    HL_TRY(open_caller(path, HL_ROUTE_AUTO, chosen));
    for (int round = 0; round < ROUNDS; round++) {
        HL_TRY(time_round(forced, round % 2));
        HL_TRY(time_round(chosen, round % 2));
    }
    printf("{\"bands\": %zu, \"same_ns\": %.2f, \"resized_ns\": %.2f}\n", hl_kernel_plan(chosen->kernel).band_count,
           chosen->ns[0] - forced->ns[0], chosen->ns[1] - forced->ns[1]);
    return HL_OK;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bench_dispatch SCALE.c\n", stderr);
        return 2;
    }
    caller forced = {0}, chosen = {0};
    const hl_status status = compare(argv[1], &forced, &chosen);
    if (status != HL_OK)
        fprintf(stderr, "%s\n", hl_last_error());
    hl_kernel_close(forced.kernel);
    hl_kernel_close(chosen.kernel);
    return status != HL_OK;
}
