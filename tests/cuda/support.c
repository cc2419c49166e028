#include "support.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static fake_cuda_counts counts_before;

hl_route route_of(void **state)
{
    return (hl_route)((uintptr_t)*state % WIDE);
}

bool is_wide(void **state)
{
    return (uintptr_t)*state & WIDE;
}

void assert_many_blocks(const hl_kernel *kernel)
{
    const char *shape = hl_kernel_route_report(kernel, hl_kernel_route(kernel)).shape;
    if (!shape || !strstr(shape, "blocks"))
        fail_msg("the test needs several blocks, but has %s", shape ? shape : "no shape");
}

int note_driver_counts(void **state)
{
    (void)state;
    const fake_cuda *fake = fake_cuda_find();
    if (fake)
        counts_before = fake->counts();
    return 0;
}

int check_driver_counts(void **state)
{
    (void)state;
    const fake_cuda *fake = fake_cuda_find();
    if (fake) {
        assert_int_equal(fake->counts().problems, counts_before.problems);
        assert_int_equal(fake->counts().live, counts_before.live);
    }
    return 0;
}

const fake_cuda *need_fake_driver(void)
{
    const fake_cuda *fake = fake_cuda_find();
    if (!fake) {
        print_message("skipped: only the fake driver can count launches and inject failures\n");
        skip();
    }
    return fake;
}

void wait_until_no_kernel_runs(const fake_cuda *fake)
{
    for (int calm = 0, tries = 0; calm < 20; tries++) {
        assert_true(tries < 60000);
        calm = fake->counts().running ? 0 : calm + 1;
        sleep_us(1000);
    }
}

void need_gpu(void)
{
    if (fake_cuda_find())
        return;
    stepper model;
    hl_status status = stepper_open(&model, HL_ROUTE_LAUNCH, 1);
    if (status == HL_OK)
        status = stepper_prepare(&model, 1);
    if (status == HL_ERROR_ROUTE)
        printf("skipped: %s\n", hl_last_error());
    hl_kernel_close(model.kernel);
    if (status == HL_ERROR_ROUTE)
        exit(77);
}

hl_kernel *open_on(hl_route route, const char *source)
{
    hl_kernel *kernel = NULL;
    assert_ok(hl_kernel_open_source("kernel.c", source, &(hl_options){.route = route}, &kernel));
    return kernel;
}

void *keep_freeing(void *done)
{
    for (void *buffer; !atomic_load((atomic_bool *)done) && hl_buffer_alloc(1024, &buffer) == HL_OK; sleep_us(200))
        hl_buffer_free(buffer);
    return NULL;
}

uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005ull + 1442695040888963407ull;
    return *state ^ *state >> 32;
}

void sleep_us(long microseconds)
{
    usleep(microseconds);
}

static const char stepper_source[] =
    "unsigned step(int n, const unsigned weights[64], unsigned history[3000], const unsigned x[n], unsigned y[n])\n"
    "{\n"
    "    static unsigned steps;\n"
    "    steps++;\n"
    "    #pragma omp parallel for\n"
    "    for (int i = 0; i < 3000; i++)\n"
    "        history[i] = history[i] * 31 + steps + x[i % n];\n"
    "    #pragma omp parallel for\n"
    "    for (int i = 0; i < n; i++)\n"
    "        y[i] = x[i] * weights[i % 64] + history[2999 - i % 3000];\n"
    "    return steps;\n"
    "}\n";

static void fill(stepper *model, uint32_t *words, int count)
{
    for (int i = 0; i < count; i++)
        words[i] = (uint32_t)next_random(&model->random);
}

/* The model takes the new words only if the kernel does. */
static hl_status bind_random(stepper *model, const char *name, uint32_t *words, int count)
{
    uint32_t fresh[HISTORY];
    fill(model, fresh, count);
    HL_TRY(hl_kernel_bind(model->kernel, name, hl_array(HL_U32, fresh, count)));
    memcpy(words, fresh, count * sizeof *words);
    return HL_OK;
}

hl_status stepper_bind_weights(stepper *model)
{
    return bind_random(model, "weights", model->weights, WEIGHTS);
}

hl_status stepper_bind_history(stepper *model)
{
    return bind_random(model, "history", model->history, HISTORY);
}

hl_status stepper_open(stepper *model, hl_route route, uint64_t seed)
{
    *model = (stepper){.random = seed};
    HL_TRY(hl_kernel_open_source("step.c", stepper_source, &(hl_options){.route = route}, &model->kernel));
    HL_TRY(stepper_bind_weights(model));
    return stepper_bind_history(model);
}

static _Thread_local uint32_t x[LONGEST_STEP], y[LONGEST_STEP];
#define STEP_ARGS(n) ARGS(hl_int(n), hl_array(HL_U32, x, n), hl_array(HL_U32, y, n))

hl_status stepper_prepare(stepper *model, int n)
{
    return hl_kernel_prepare(model->kernel, STEP_ARGS(n), NULL);
}

hl_status stepper_step(stepper *model, int n)
{
    uint32_t steps = 0;
    fill(model, x, n);
    HL_TRY(hl_kernel_call(model->kernel, STEP_ARGS(n), &steps));
    if (steps != ++model->steps)
        return hl_fail(HL_ERROR_CHECK, "step %u says that it is step %u", model->steps, steps);
    for (int i = 0; i < HISTORY; i++)
        model->history[i] = model->history[i] * 31 + steps + x[i % n];
    for (int i = 0; i < n; i++)
        if (y[i] != x[i] * model->weights[i % WEIGHTS] + model->history[HISTORY - 1 - i % HISTORY])
            return hl_fail(HL_ERROR_CHECK, "step %u gave a wrong y[%d] of %d: %#x", steps, i, n, y[i]);
    return HL_OK;
}

hl_status stepper_read_history(stepper *model)
{
    uint32_t history[HISTORY];
    HL_TRY(hl_kernel_read(model->kernel, "history", hl_array(HL_U32, history, HISTORY)));
    if (memcmp(history, model->history, sizeof history) != 0)
        return hl_fail(HL_ERROR_CHECK, "the history that was read after step %u is wrong", model->steps);
    return HL_OK;
}

hl_status stepper_clone(stepper *model, stepper *clone)
{
    *clone = *model;
    clone->random = ~next_random(&model->random);
    clone->kernel = NULL;
    return hl_kernel_clone(model->kernel, &clone->kernel);
}
