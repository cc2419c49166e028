#include "plan/model.h"

#include <math.h>

/* No GPU has been seen to answer sooner than this. */
#define GPU_FLOOR_US 1.9
#define OPENCL_FLOOR_US 8.0

/* How much better than the model a route may do. */
#define TRANSFER_MARGIN 2.0
#define PACKING_MARGIN 4.0
#define WORK_MARGIN 10.0

/* Pauses up to the first cost nothing, and the pool's workers spin until the second. */
#define HARMLESS_GAP_US 100.0
#define WORKERS_SPIN_US 2000.0

enum {
    /* hl_mix's operations in one step of the probes. They run at the machine's peak, which ordinary code does not. */
    VECTOR_STEP = 3,
    FMA_STEP = 2,
    INDEPENDENT_STEP = 7,

    /* What an operation costs a whole GPU, in multiply-adds: loads and integers are dearer. */
    GPU_OPERATION = 3,

    WARP = 32,
    BLOCK_THREADS = 1024
};

/* Straight on logarithmic axes between points, level before the first, and at the same speed after the last. */
static double curve_at(const hl_curve *curve, double bytes)
{
    if (curve->count == 0)
        return 0;
    const struct hl_point *above = curve->points, *last = &curve->points[curve->count - 1];
    if (bytes <= above->bytes)
        return above->us;
    if (bytes >= last->bytes)
        return last->us * bytes / last->bytes;
    while (above->bytes < bytes)
        above++;
    const struct hl_point *below = above - 1;
    return below->us * pow(above->us / below->us, log(bytes / below->bytes) / log(above->bytes / below->bytes));
}

static double beyond_call(const hl_curve *curve, double bytes, double call_us)
{
    return bytes > 0 ? fmax(curve_at(curve, bytes) - call_us, 0) : 0;
}

/* From 0 for calls back to back, to 1 for the pause that the idle figures were measured with. */
static double idleness(hl_route route, double rate_hz)
{
    const double gap_us = rate_hz > 0 ? 1e6 / rate_hz : 0;
    if (gap_us <= (route == HL_ROUTE_THREADS ? WORKERS_SPIN_US : HARMLESS_GAP_US))
        return 0;
    return fmin(log(gap_us / HARMLESS_GAP_US) / log(HL_IDLE_US / HARMLESS_GAP_US), 1);
}

/* `calls` has the cost of an empty call, and `own` of the bytes. */
static double waking_us(const hl_route_profile *calls, const hl_route_profile *own, double bytes)
{
    const hl_curve *idle = &own->idle_echo;
    const double at = idle->count ? fmin(bytes, idle->points[idle->count - 1].bytes) : 0;
    return fmax(fmax(calls->idle_call_us - calls->call_us, curve_at(idle, at) - curve_at(&own->echo, at)), 0);
}

/* Scales the parts, so that they add up to a time in which they partly hide each other. */
static void overlap(double *first_us, double *second_us)
{
    const double sum = *first_us + *second_us, share = sum > 0 ? hypot(*first_us, *second_us) / sum : 0;
    *first_us *= share;
    *second_us *= share;
}

static double scalar_ns(const hl_route_profile *thread, double operations, double calls, double links)
{
    return fmax(operations * thread->independent_ns / INDEPENDENT_STEP + calls * thread->exp_ns,
                links * thread->dependent_ns);
}

static double core_us(const hl_route_profile *core, const hl_mix *mix)
{
    /* One probe is held back by loads and stores, and the other by waiting for results. */
    const double vector_ns = sqrt(core->vector_ns / VECTOR_STEP * core->parallel_fma_ns / FMA_STEP);
    return (mix->vector * vector_ns + mix->vector_calls * core->parallel_exp_ns +
            scalar_ns(core, mix->scalar, mix->scalar_calls, mix->links)) /
           1e3;
}

static hl_prediction predict_cpu(const hl_profile *profile, hl_route route, const hl_load *load)
{
    const hl_route_profile *core = &profile->routes[HL_ROUTE_SERIAL], *own = &profile->routes[route];
    const double bytes = (load->in_bytes + load->out_bytes) / 2;
    if (own->call_us == 0 || core->vector_ns == 0 || own->parallel_fma_ns == 0)
        return (hl_prediction){0};
    /* Bound arrays leave the caches during a pause as others do. */
    const double after_pause_us = waking_us(own, own, bytes + load->bound_bytes / 2);
    hl_prediction time = {.call_us = own->call_us + idleness(route, load->rate_hz) * after_pause_us,
                          .data_us = beyond_call(&own->echo, bytes, own->call_us) +
                                     beyond_call(&own->read, load->bound_bytes, own->call_us),
                          .parallel_us = core_us(core, &load->effort.parallel),
                          .serial_us = core_us(core, &load->effort.serial)};
    if (route == HL_ROUTE_THREADS) {
        const double efficiency = core->parallel_fma_ns / own->parallel_fma_ns / profile->machine.cores;
        time.parallel_us /= fmax(load->team * fmin(efficiency, 1), 1);
        time.call_us += fmax(load->phases - 1, 0) * own->phase_us;
    }
    overlap(&time.data_us, &time.parallel_us);
    return time;
}

/* The slower of the multiprocessors' throughput and the time that each thread's share takes it. */
static double grid_us(const hl_profile *profile, const hl_load *load, double multiprocessors)
{
    const hl_route_profile *grid = &profile->routes[HL_ROUTE_RESIDENT], *thread = &profile->routes[HL_ROUTE_GPU_SERIAL];
    const hl_mix *mix = &load->effort.parallel;
    const double operations = mix->vector + mix->scalar, calls = mix->vector_calls + mix->scalar_calls;
    const double throughput_ns = (operations * GPU_OPERATION * grid->parallel_fma_ns + calls * grid->parallel_exp_ns) *
                                 profile->machine.multiprocessors / multiprocessors;
    const double threads = fmax(fmin(load->widest, multiprocessors * BLOCK_THREADS), 1);
    return fmax(throughput_ns, scalar_ns(thread, operations, calls, mix->links) / threads) / 1e3;
}

static double gpu_thread_us(const hl_route_profile *thread, const hl_mix *mix, double lanes)
{
    return scalar_ns(thread, mix->scalar + mix->vector / lanes, mix->scalar_calls + mix->vector_calls / lanes,
                     mix->links) /
           1e3;
}

static hl_prediction predict_gpu(const hl_profile *profile, hl_route route, const hl_load *load)
{
    const hl_route_profile *grid = &profile->routes[HL_ROUTE_RESIDENT], *thread = &profile->routes[HL_ROUTE_GPU_SERIAL];
    const hl_route_profile *calls = route == HL_ROUTE_RESIDENT ? grid : &profile->routes[HL_ROUTE_LAUNCH];
    /* What packing saves depends on the data, so it counts as saving nothing. */
    const hl_route_profile *own = hl_route_is_chunked(route) ? &profile->routes[HL_ROUTE_PIPELINE] : calls;
    if (calls->call_us == 0 || own->echo.count == 0 || grid->parallel_fma_ns == 0 || thread->independent_ns == 0 ||
        profile->machine.multiprocessors < 1)
        return (hl_prediction){0};

    /* In chunks the two directions partly share the time; otherwise one follows the other. */
    const double mean = (load->in_bytes + load->out_bytes) / 2;
    const double bytes = hl_route_is_chunked(route) ? (mean + fmax(load->in_bytes, load->out_bytes)) / 2 : mean;
    hl_prediction time = {.call_us = calls->call_us + idleness(route, load->rate_hz) * waking_us(calls, own, bytes),
                          .data_us = beyond_call(&own->echo, bytes, calls->call_us)};
    if (route == HL_ROUTE_GPU_SERIAL) {
        time.parallel_us = gpu_thread_us(thread, &load->effort.parallel, 1);
        time.serial_us = gpu_thread_us(thread, &load->effort.serial, 1);
        return time;
    }
    /* One block needs no barrier of the grid. */
    const double barriers_us = load->phases * grid->phase_us;
    const double reading_us = fmax(curve_at(&grid->read, load->bound_bytes) - curve_at(&grid->read, 0), 0);
    time.parallel_us = fmin(grid_us(profile, load, 1),
                            hypot(grid_us(profile, load, profile->machine.multiprocessors), reading_us) + barriers_us);
    time.serial_us = gpu_thread_us(thread, &load->effort.serial, WARP);
    if (hl_route_is_chunked(route))
        overlap(&time.data_us, &time.parallel_us);
    return time;
}

hl_prediction hl_model_predict(const hl_profile *profile, hl_route route, const hl_load *load)
{
    hl_prediction time = {0};
    if (hl_route_is_cpu(route))
        time = predict_cpu(profile, load->team > 1 ? route : HL_ROUTE_SERIAL, load);
    else if (route == HL_ROUTE_RESIDENT || route == HL_ROUTE_LAUNCH || route == HL_ROUTE_GPU_SERIAL ||
             hl_route_is_chunked(route))
        time = predict_gpu(profile, route, load);
    time.total_us = time.call_us + time.data_us + time.parallel_us + time.serial_us;
    time.rough = load->effort.guessed;
    return time;
}

double hl_model_bound(const hl_profile *profile, hl_route route, const hl_load *load, double serial_us)
{
    const hl_prediction time = hl_model_predict(profile, route, load);
    const hl_prediction core = hl_model_predict(profile, HL_ROUTE_SERIAL, load);
    /* Packing makes the CPU touch every byte, so it cannot rescue a kernel that does little more than that. */
    const bool only_copies = load->bound_bytes < load->in_bytes && core.data_us > core.parallel_us + core.serial_us &&
                             serial_us > 0 && serial_us < TRANSFER_MARGIN * core.total_us;
    const double data_us = route == HL_ROUTE_PACKED && !only_copies ? time.data_us / PACKING_MARGIN : time.data_us;
    /* Branches may skip work. If so, `serial` has beaten its prediction too. */
    const double done = core.total_us > 0 ? fmin(serial_us / core.total_us, 1) : 0;
    const double work_us = load->effort.guessed ? 0 : (time.parallel_us + time.serial_us) * done;
    return fmax(route == HL_ROUTE_OPENCL ? OPENCL_FLOOR_US : GPU_FLOOR_US,
                (time.call_us + data_us) / TRANSFER_MARGIN + work_us / WORK_MARGIN);
}

static double mix_size(const hl_mix *mix)
{
    return mix->vector + mix->scalar + mix->vector_calls + mix->scalar_calls;
}

double hl_load_size(const hl_load *load)
{
    return 1 + load->in_bytes + load->out_bytes + mix_size(&load->effort.parallel) + mix_size(&load->effort.serial);
}
