/* Measures a machine by running prelude/probes.c on each route, timed as `prepare` times a kernel. */
#include "cuda/probe.h"
#include "api/machine.h"
#include "api/routes.h"
#include "api/trial.h"
#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern const char hl_api_probes_text[];

/* As in probes.c. */
enum { FAR = 1 << 26, ROW = 2048, NEAR_ROOM = 1 << 16 };

enum {
    NEAR = 8192,
    SEED = 3,
    LINE_FLOATS = 16,
    GRID_FLOATS = 1 << 16,
    MOST_STEPS = 1 << 30,
    MOST_IDLE_BYTES = 16 << 20,
    CPU_STRIDE = 4, /* between sizes */
    GPU_STRIDE = 16 /* each of which is compiled for */
};

#define ENOUGH_US 500.0         /* for a loop to stand out from the call around it */
#define LONGEST_POINT_US 8000.0 /* a curve ends after a point that takes this long */

#define ARGS(...) (const hl_arg[]){__VA_ARGS__}, HL_COUNT(((const hl_arg[]){__VA_ARGS__}))

typedef struct prober {
    hl_profile *profile;
    uint32_t *far; /* FAR entries; every other probe uses its bytes as floats, which are all normal */
    hl_route route;
    hl_kernel *kernel;
} prober;

static hl_route_profile *figures(const prober *p)
{
    return &p->profile->routes[p->route];
}

static hl_arg floats(const prober *p, size_t first, size_t count)
{
    return hl_array(HL_F32, p->far + first, count);
}

static hl_status load(prober *p, const char *function, int threads)
{
    hl_kernel_close(p->kernel);
    const hl_options options = {.function = function, .route = p->route, .threads = threads};
    return hl_kernel_open_source("probes.c", hl_api_probes_text, &options, &p->kernel);
}

/* The call that the kernel was last prepared for, with `values` in place of its own. */
static hl_status time_values(const prober *p, const hl_value *values, bool idle, double *us)
{
    hl_trial *trial = hl_trial_create(p->kernel, p->kernel->active, values);
    if (!trial)
        return HL_ERROR_MEMORY;
    const hl_trial_goal goal = {.rate_hz = idle ? 1e6 / HL_IDLE_US : 0};
    const hl_status status = hl_trial_time(trial, &p->kernel->active->runner, goal, us);
    hl_trial_free(trial);
    return status == HL_OK && *us == 0 ? HL_ERROR_CHECK : status;
}

static hl_status add_point(const prober *p, hl_curve *curve, size_t bytes, bool idle)
{
    double us;
    HL_TRY(time_values(p, p->kernel->values, idle, &us));
    curve->points[curve->count++] = (struct hl_point){(double)bytes, us};
    return HL_OK;
}

static bool goes_on(const hl_curve *curve)
{
    return curve->count == 0 || curve->points[curve->count - 1].us < LONGEST_POINT_US;
}

static size_t stride(const prober *p)
{
    return hl_route_is_cpu(p->route) ? CPU_STRIDE : GPU_STRIDE;
}

/* ---- Calls and bytes ---- */

static hl_status prepare_echo(const prober *p, size_t n)
{
    const hl_hints no_tuning = {.seconds = 1e-9};
    return hl_kernel_prepare(p->kernel, ARGS(hl_uint(n), floats(p, 0, n), floats(p, FAR / 2, n)), &no_tuning);
}

static hl_status probe_call(prober *p)
{
    const int team = p->route == HL_ROUTE_THREADS ? (int)p->profile->machine.cores : 0;
    HL_TRY(load(p, "echo", team));
    HL_TRY(prepare_echo(p, (size_t)LINE_FLOATS * (team ? team : 1)));
    HL_TRY(time_values(p, p->kernel->values, false, &figures(p)->call_us));
    return time_values(p, p->kernel->values, true, &figures(p)->idle_call_us);
}

static hl_status probe_echo(prober *p)
{
    hl_route_profile *own = figures(p);
    HL_TRY(load(p, "echo", 0));
    for (size_t n = LINE_FLOATS; n <= FAR / 4 && goes_on(&own->echo); n *= stride(p)) {
        HL_TRY(prepare_echo(p, n));
        HL_TRY(add_point(p, &own->echo, n * sizeof(float), false));
        if (n * sizeof(float) <= MOST_IDLE_BYTES)
            HL_TRY(add_point(p, &own->idle_echo, n * sizeof(float), true));
    }
    return HL_OK;
}

static hl_status probe_read(prober *p)
{
    HL_TRY(load(p, "read", 0));
    HL_TRY(hl_kernel_bind(p->kernel, "w", floats(p, 0, FAR)));
    for (size_t n = hl_route_is_cpu(p->route) ? 1 << 12 : 1 << 18; n <= FAR; n *= stride(p)) {
        HL_TRY(hl_kernel_prepare(p->kernel, ARGS(hl_uint(n)), NULL));
        HL_TRY(add_point(p, &figures(p)->read, n * sizeof(float), false));
    }
    return HL_OK;
}

/* ---- Steps ---- */

/* Raises the number in `slot` until the loop that it bounds stands out. The figure stays 0 if it never does. */
static hl_status time_steps(const prober *p, int slot, uint64_t fewest, double *step_ns)
{
    hl_value *values = p->kernel->values;
    double empty_us, us;
    values[slot].bits = 0;
    HL_TRY(time_values(p, values, false, &empty_us));
    for (uint64_t steps = fewest;;) {
        values[slot].bits = steps;
        HL_TRY(time_values(p, values, false, &us));
        const double net_us = us - empty_us, enough_us = fmax(ENOUGH_US, empty_us);
        if (net_us >= enough_us || steps >= MOST_STEPS) {
            *step_ns = fmax(net_us, 0) * 1e3 / (double)steps;
            return HL_OK;
        }
        for (double expected_us = fmax(net_us, enough_us / 64); expected_us < 1.5 * enough_us && steps < MOST_STEPS;) {
            steps *= 2;
            expected_us *= 2;
        }
    }
}

/* The kernel's first two parameters are the kind, as an index of `step_ns`, and the steps. */
static hl_status time_kinds(const prober *p, double *const *step_ns, size_t count, uint64_t fewest)
{
    for (size_t kind = 0; kind < count; kind++) {
        p->kernel->values[0].bits = kind;
        HL_TRY(time_steps(p, 1, fewest, step_ns[kind]));
    }
    return HL_OK;
}

static hl_status probe_phases(prober *p)
{
    const int team = p->route == HL_ROUTE_THREADS ? (int)p->profile->machine.cores : 0;
    const size_t n = team ? (size_t)team * LINE_FLOATS : GRID_FLOATS;
    HL_TRY(load(p, "phases", team));
    HL_TRY(hl_kernel_bind(p->kernel, "a", floats(p, 0, n)));
    HL_TRY(hl_kernel_bind(p->kernel, "b", floats(p, 0, n)));
    HL_TRY(hl_kernel_prepare(p->kernel, ARGS(hl_int(256), hl_uint(n)), NULL));
    HL_TRY(time_steps(p, 0, 4, &figures(p)->phase_us));
    figures(p)->phase_us /= 1e3;
    return HL_OK;
}

/* A linear congruence that visits every index, where the length is a power of two. */
static uint32_t next_index(uint32_t index, uint32_t length)
{
    return (index * 1664525 + 1013904223) % length;
}

static hl_status bind_cycles(const prober *p)
{
    uint16_t *near = hl_memory_zeroed(NEAR_ROOM * sizeof *near);
    if (!near)
        return HL_ERROR_MEMORY;
    for (uint32_t i = 0; i < NEAR; i++)
        near[i] = (uint16_t)next_index(i, NEAR);
    const hl_status status = hl_kernel_bind(p->kernel, "near", hl_array(HL_U16, near, NEAR_ROOM));
    free(near);
    HL_TRY(status);
    HL_TRY(hl_kernel_bind(p->kernel, "far", hl_array(HL_U32, p->far, FAR)));
    return hl_kernel_bind(p->kernel, "place", hl_array(HL_U32, p->far, 1));
}

static hl_status probe_alone(prober *p)
{
    HL_TRY(load(p, "alone", 0));
    HL_TRY(bind_cycles(p));
    HL_TRY(hl_kernel_bind(p->kernel, "x", floats(p, 0, ROW)));
    HL_TRY(hl_kernel_bind(p->kernel, "y", floats(p, 0, ROW)));
    HL_TRY(hl_kernel_prepare(p->kernel, ARGS(hl_int(0), hl_int(1 << 20), hl_int(SEED)), NULL));
    hl_route_profile *own = figures(p);
    double two_cycles_ns = 0;
    double *const kinds[] = {&own->dependent_ns, &own->independent_ns, &own->double_ns,
                             &own->branch_ns,    &own->cached_ns,      &own->uncached_ns,
                             &own->vector_ns,    &own->exp_ns,         &two_cycles_ns};
    HL_TRY(time_kinds(p, kinds, HL_COUNT(kinds) - !hl_route_is_cpu(p->route), ROW));
    if (two_cycles_ns > 0)
        p->profile->machine.cpu_ghz = 2 / two_cycles_ns;
    return HL_OK;
}

static hl_status probe_together(prober *p)
{
    HL_TRY(load(p, "together", 0));
    HL_TRY(hl_kernel_prepare(p->kernel, ARGS(hl_int(0), hl_int(MOST_STEPS), hl_int(SEED)), NULL));
    hl_route_profile *own = figures(p);
    double *const kinds[] = {&own->parallel_fma_ns, &own->parallel_exp_ns, &own->parallel_hash_ns};
    return time_kinds(p, kinds, HL_COUNT(kinds), 1 << 18);
}

/* ---- The whole ---- */

static hl_status probe_routes(prober *p, bool on_cpu)
{
    static const struct {
        hl_route route;
        hl_status (*probes[6])(prober *);
    } plan[] = {
        {HL_ROUTE_SERIAL, {probe_call, probe_echo, probe_read, probe_together, probe_alone}},
        {HL_ROUTE_THREADS, {probe_call, probe_echo, probe_read, probe_together, probe_phases}},
        {HL_ROUTE_RESIDENT, {probe_call, probe_echo, probe_read, probe_together, probe_phases}},
        {HL_ROUTE_LAUNCH, {probe_call, probe_echo}},
        {HL_ROUTE_PIPELINE, {probe_echo}},
        {HL_ROUTE_GPU_SERIAL, {probe_alone}},
    };
    for (size_t row = 0; row < HL_COUNT(plan); row++) {
        p->route = plan[row].route;
        for (size_t i = 0; hl_route_is_cpu(p->route) == on_cpu && plan[row].probes[i]; i++) {
            const hl_status status = plan[row].probes[i](p);
            if (status != HL_OK && status != HL_ERROR_ROUTE)
                return hl_fail(status, "while probing %s: %s", hl_route_name(p->route), hl_last_error());
        }
    }
    return HL_OK;
}

static hl_status probe_machine(prober *p)
{
    /* Above the index, which probes.c takes modulo FAR, these bits make each entry a float between 2 and 512. */
    static const uint32_t exponent = 0x40000000;
    for (uint32_t i = 0; i < FAR; i++)
        p->far[i] = exponent | next_index(i, FAR);
    hl_machine_profile *machine = &p->profile->machine;
    hl_machine_describe(machine);
    machine->l1_bytes = (double)sysconf(_SC_LEVEL1_DCACHE_SIZE);
    machine->l2_bytes = (double)sysconf(_SC_LEVEL2_CACHE_SIZE);
    machine->l3_bytes = (double)sysconf(_SC_LEVEL3_CACHE_SIZE);
    HL_TRY(probe_routes(p, true));

    const hl_status status = hl_cuda_probe(machine);
    if (status == HL_ERROR_ROUTE)
        snprintf(machine->no_gpu, sizeof machine->no_gpu, "%s", hl_last_error());
    else
        HL_TRY(status == HL_OK ? probe_routes(p, false) : status);

    char date[sizeof "2000-01-01T00:00:00Z"];
    strftime(date, sizeof date, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    return hl_profile_write(p->profile, date);
}

hl_status hl_profile_probe(hl_profile **profile)
{
    if (!profile)
        return hl_fail(HL_ERROR_USAGE, "hl_profile_probe needs a place for the profile");
    *profile = NULL;
    prober p = {.profile = hl_memory_zeroed(sizeof *p.profile), .far = hl_memory_alloc(FAR * sizeof *p.far)};
    hl_status status = p.profile && p.far ? probe_machine(&p) : HL_ERROR_MEMORY;
    /* From its text, so that it predicts what it will once it has been stored. */
    if (status == HL_OK)
        status = hl_profile_parse("the probe's result", p.profile->json, strlen(p.profile->json), profile);
    hl_kernel_close(p.kernel);
    hl_profile_close(p.profile);
    free(p.far);
    return status;
}

hl_status hl_profile_break_even(const hl_profile *profile, int multiply_adds, hl_break_even *point)
{
    prober p = {.route = HL_ROUTE_SERIAL};
    float x = 0, y = 0;
    hl_status status = load(&p, "items", 0);
    if (status == HL_OK)
        status = hl_kernel_prepare(
            p.kernel, ARGS(hl_int(1), hl_int(multiply_adds), hl_array(HL_F32, &x, 1), hl_array(HL_F32, &y, 1)), NULL);
    if (status == HL_OK && (status = hl_kernel_break_even(p.kernel, profile, point)) == HL_OK)
        point->number = "items";
    hl_kernel_close(p.kernel);
    return status;
}
