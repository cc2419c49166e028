/* The timed loop, which every method goes through. timing.py mirrors these structs. */
#include "base/clock.h"
#include "hotloop.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

/* An array that the caller passes on each call, or the returned value. */
typedef struct bench_array {
    void *data;
    size_t bytes;
    size_t draw_bytes;    /* a draw that is shorter than the array is repeated */
    const char *inputs;   /* one draw after another */
    const char *expected; /* likewise, or NULL if the function leaves the array alone */
    size_t float_bytes;   /* 4 or 8, or 0 where the bytes must be equal */
    double relative, absolute;
} bench_array;

typedef struct bench_plan {
    int (*call)(void *context, void *const *args);
    void *context;
    void *const *args; /* the address of every parameter, then that of the result */
    const bench_array *arrays;
    size_t array_count;
    size_t draws;
    bool has_state; /* then a draw gives the expected result only the first time it is used */
    size_t batch;   /* calls between two readings of the clock */
    int64_t sleep_ns, duration_ns;
    size_t least_warm_ups, least_samples;
    double *samples_us;
    size_t capacity;
    size_t count;       /* out: samples taken */
    size_t wrong_array; /* out: set with BENCH_WRONG */
} bench_plan;

enum { BENCH_OK, BENCH_FAILED, BENCH_WRONG };
enum { PAUSE_NS = 3000 };

/* Arrays of this size are filled and checked by several threads. They fit in no cache, so it does not matter which. */
enum { HUGE_BYTES = 128 << 20, HELPERS = 16 };

/* Free of branches so that it can vectorise: a slow check would let spinning workers fall asleep. */
#define DEFINE_CLOSE(name, type, magnitude)                                                               \
    static bool name(const type *got, const type *want, size_t count, type relative, type absolute)       \
    {                                                                                                     \
        int all = 1;                                                                                      \
        for (size_t i = 0; i < count; i++) {                                                              \
            int near = magnitude(got[i] - want[i]) < relative * magnitude(want[i]) + absolute;            \
            all &= near | (got[i] == want[i]) | ((got[i] != got[i]) & (want[i] != want[i])); /* NOLINT */ \
        }                                                                                                 \
        return all;                                                                                       \
    }
DEFINE_CLOSE(floats_close, float, fabsf)
DEFINE_CLOSE(doubles_close, double, fabs)

/* For the part of an array that one repeat of a draw covers. */
typedef bool action(const bench_array *array, size_t draw, void *part, size_t bytes);

static bool fill(const bench_array *array, size_t draw, void *part, size_t bytes)
{
    memcpy(part, array->inputs + draw * array->draw_bytes, bytes);
    return true;
}

static bool is_right(const bench_array *array, size_t draw, void *part, size_t bytes)
{
    const void *want = array->expected + draw * array->draw_bytes;
    if (array->float_bytes == sizeof(float))
        return floats_close(part, want, bytes / sizeof(float), array->relative, array->absolute);
    if (array->float_bytes == sizeof(double))
        return doubles_close(part, want, bytes / sizeof(double), array->relative, array->absolute);
    return memcmp(part, want, bytes) == 0;
}

typedef struct share {
    const bench_array *array;
    size_t draw, from, to;
    action *act;
    bool all, has_thread;
    pthread_t thread;
} share;

/* Taken when this library is loaded, before OpenMP pins the thread that the helpers would take after. */
static cpu_set_t all_cores;

__attribute__((constructor)) static void note_cores(void)
{
    sched_getaffinity(0, sizeof all_cores, &all_cores);
}

static void *do_share(void *context)
{
    share *mine = context;
    const bench_array *array = mine->array;
    for (size_t at = mine->from; mine->all && at < mine->to; at += array->draw_bytes)
        mine->all = mine->act(array, mine->draw, (char *)array->data + at, MIN(array->draw_bytes, mine->to - at));
    return NULL;
}

/* True if `act` is, for every part. */
static bool visit(const bench_array *array, size_t draw, action *act)
{
    if (array->bytes <= array->draw_bytes)
        return act(array, draw, array->data, array->bytes);
    const size_t count = array->bytes < HUGE_BYTES ? 1 : HELPERS;
    const size_t each = roundup(howmany(array->bytes, count), array->draw_bytes);
    share shares[HELPERS];
    pthread_attr_t anywhere;
    pthread_attr_init(&anywhere);
    pthread_attr_setaffinity_np(&anywhere, sizeof all_cores, &all_cores);
    for (size_t i = 0; i < count; i++) {
        shares[i] = (share){array, draw, i * each, MIN((i + 1) * each, array->bytes), act, true};
        shares[i].has_thread = i + 1 < count && !pthread_create(&shares[i].thread, &anywhere, do_share, &shares[i]);
        if (!shares[i].has_thread)
            do_share(&shares[i]);
    }
    pthread_attr_destroy(&anywhere);
    bool all = true;
    for (size_t i = 0; i < count; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        all &= shares[i].all;
    }
    return all;
}

HL_API void bench_fill(const bench_array *array, size_t draw)
{
    visit(array, draw, fill);
}

/* A pause of random length keeps calls from locking step with a loop that polls for them. */
static void pause_briefly(uint32_t *seed)
{
    *seed = *seed * 1664525U + 1013904223U;
    int64_t until = hl_now_ns() + PAUSE_NS + (*seed >> 8) % PAUSE_NS;
    while (hl_now_ns() < until) {
    }
}

static int time_call(bench_plan *plan, size_t number, uint32_t *seed, double *us)
{
    size_t draw = number % plan->draws;
    if (plan->sleep_ns)
        nanosleep(&(struct timespec){plan->sleep_ns / 1000000000, plan->sleep_ns % 1000000000}, NULL);
    for (const bench_array *array = plan->arrays; array < plan->arrays + plan->array_count; array++)
        bench_fill(array, draw);
    pause_briefly(seed);

    int failed = 0;
    int64_t start = hl_now_ns();
    for (size_t i = 0; i < plan->batch; i++)
        failed |= plan->call(plan->context, plan->args);
    *us = (double)(hl_now_ns() - start) / 1e3 / (double)plan->batch;

    if (failed)
        return BENCH_FAILED;
    if (plan->has_state && number >= plan->draws)
        return BENCH_OK;
    for (plan->wrong_array = 0; plan->wrong_array < plan->array_count; plan->wrong_array++)
        if (plan->arrays[plan->wrong_array].expected && !visit(&plan->arrays[plan->wrong_array], draw, is_right))
            return BENCH_WRONG;
    return BENCH_OK;
}

/* Warms up for a tenth of the duration, then samples for the rest. */
HL_API int bench_time(bench_plan *plan)
{
    int64_t start = hl_now_ns();
    uint32_t seed = (uint32_t)start;
    plan->count = 0;
    for (size_t number = 0; plan->count < plan->capacity; number++) {
        if (hl_now_ns() - start > plan->duration_ns && plan->count >= plan->least_samples)
            break;
        int outcome = time_call(plan, number, &seed, &plan->samples_us[plan->count]);
        if (outcome != BENCH_OK)
            return outcome;
        plan->count += number >= plan->least_warm_ups && hl_now_ns() - start >= plan->duration_ns / 10;
    }
    return BENCH_OK;
}
