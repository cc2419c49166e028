/* Other CUDA code in the process. How long it waits is for bench/neighbours.py to measure. */
#include "support.h"

#include "cuda/driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum { SHORT_STEP = 16, CAPTURE_GLOBAL = 0, CAPTURE_THREAD_LOCAL = 1 };

/* The driver's calls that only a neighbour makes. */
#define OTHER_CALLS(X)                                                   \
    X(cuCtxCreate, _v2, (cu_context * context, unsigned flags, int gpu)) \
    X(cuCtxGetCurrent, , (cu_context * context))                         \
    X(cuCtxSynchronize, , (void))                                        \
    X(cuStreamBeginCapture, _v2, (cu_stream stream, int mode))           \
    X(cuStreamEndCapture, , (cu_stream stream, cu_graph * graph))

static struct {
    OTHER_CALLS(HL_DECLARE_CALL)
} other;

#define OK(call) assert_int_equal(call, CU_SUCCESS)

/* ---- A handle on a thread of its own ---- */

typedef struct tenant {
    stepper model;
    pthread_t thread;
    atomic_int steps_wanted; /* below 0 to end */
    hl_status status;
} tenant;

enum { ENDLESS = 1 << 30 };

static void *take_steps(void *context)
{
    tenant *self = context;
    for (int wanted; (wanted = self->steps_wanted) >= 0;)
        if (wanted) {
            self->status = self->status ? self->status : stepper_step(&self->model, SHORT_STEP);
            atomic_compare_exchange_strong(&self->steps_wanted, &wanted, wanted - 1);
        } else {
            sleep_us(100);
        }
    return NULL;
}

static void move_in(tenant *self, void **state)
{
    *self = (tenant){0};
    assert_ok(stepper_open(&self->model, route_of(state), 1));
    assert_ok(stepper_prepare(&self->model, is_wide(state) ? LONGEST_STEP : SHORT_STEP));
    assert_int_equal(pthread_create(&self->thread, NULL, take_steps, self), 0);
}

static void await_steps(tenant *self, int count)
{
    for (self->steps_wanted = count; self->steps_wanted;)
        sleep_us(100);
}

static void move_out(tenant *self)
{
    self->steps_wanted = -1;
    pthread_join(self->thread, NULL);
    assert_ok(self->status);
    assert_ok(stepper_read_history(&self->model));
    hl_kernel_close(self->model.kernel);
}

/* ---- What neighbours do, each in the primary context ---- */

static void allocate_and_free(void)
{
    cu_pointer memory;
    OK(hl_cuda.cuMemAlloc(&memory, 1 << 20));
    OK(hl_cuda.cuMemFree(memory));
}

static void synchronise(void)
{
    OK(other.cuCtxSynchronize());
}

static void register_memory(void)
{
    static _Alignas(4096) char memory[1 << 16];
    OK(hl_cuda.cuMemHostRegister(memory, sizeof memory, 0));
    OK(hl_cuda.cuMemHostUnregister(memory));
}

static void launch_new_kernel(void)
{
    hl_kernel *kernel = open_on(HL_ROUTE_LAUNCH, "int twice(int n) { return 2 * n; }");
    int result;
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(21)), &result));
    assert_int_equal(result, 42);
    hl_kernel_close(kernel);
}

static void neighbours_get_through_and_answers_stay_right(void **state)
{
    void (*const actions[])(void) = {allocate_and_free, synchronise, register_memory, launch_new_kernel};
    tenant ours;
    move_in(&ours, state);
    OK(hl_cuda.cuCtxPushCurrent(hl_cuda.context));
    for (size_t i = 0; i < 4 * HL_COUNT(actions); i++) {
        await_steps(&ours, 2);
        ours.steps_wanted = i % 2 ? ENDLESS : 0;
        actions[i / 4]();
    }
    OK(hl_cuda.cuCtxPopCurrent(&(cu_context){0}));
    move_out(&ours);
}

static void a_burst_of_frees_does_not_wait_for_a_lease_each(void **state)
{
    enum { FREES = 60 };
    const fake_cuda *fake = need_fake_driver();
    tenant ours;
    move_in(&ours, state);
    await_steps(&ours, 2);
    const long launches = fake->counts().launches;
    OK(hl_cuda.cuCtxPushCurrent(hl_cuda.context));
    for (int i = 0; i < FREES; i++) {
        allocate_and_free();
        sleep_us(300);
    }
    OK(hl_cuda.cuCtxPopCurrent(&(cu_context){0}));
    assert_in_range(fake->counts().launches - launches, 0, FREES / 2);
    move_out(&ours);
}

static void a_neighbour_may_capture_a_graph(void **state)
{
    tenant ours;
    move_in(&ours, state);
    await_steps(&ours, 2);
    cu_stream stream;
    cu_graph graph;
    OK(hl_cuda.cuCtxPushCurrent(hl_cuda.context));
    OK(hl_cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(other.cuStreamBeginCapture(stream, CAPTURE_GLOBAL));
    for (int i = 0; i < 5; i++) {
        await_steps(&ours, 2);
        sleep_us(2000);
    }
    OK(other.cuStreamEndCapture(stream, &graph));
    OK(hl_cuda.cuGraphDestroy(graph));
    OK(hl_cuda.cuStreamDestroy(stream));
    OK(hl_cuda.cuCtxPopCurrent(&(cu_context){0}));
    move_out(&ours);
}

/* ---- What Hotloop leaves alone ---- */

static void assert_thread_has(cu_context context, int mode)
{
    cu_context current;
    OK(other.cuCtxGetCurrent(&current));
    assert_ptr_equal(current, context);
    int previous = mode;
    OK(hl_cuda.cuThreadExchangeStreamCaptureMode(&previous));
    assert_int_equal(previous, mode);
}

static void live_within(cu_context context, int mode, hl_route route)
{
    hl_status (*const actions[])(stepper *) = {stepper_bind_weights, stepper_read_history};
    OK(hl_cuda.cuThreadExchangeStreamCaptureMode(&(int){mode}));
    stepper model;
    assert_ok(stepper_open(&model, route, 1));
    for (size_t i = 0; i < HL_COUNT(actions); i++) {
        assert_ok(stepper_step(&model, i ? LONGEST_STEP : SHORT_STEP));
        assert_thread_has(context, mode);
        assert_ok(actions[i](&model));
        assert_thread_has(context, mode);
    }
    hl_kernel_close(model.kernel);
    void *buffer;
    assert_ok(hl_buffer_alloc(100, &buffer));
    hl_buffer_free(buffer);
    assert_thread_has(context, mode);
}

static void the_callers_context_and_capture_mode_stay(void **state)
{
    cu_context own;
    OK(other.cuCtxCreate(&own, 0, hl_cuda.device));
    live_within(own, CAPTURE_THREAD_LOCAL, route_of(state));
    OK(hl_cuda.cuCtxPopCurrent(&own));
    live_within(NULL, CAPTURE_GLOBAL, route_of(state));
}

static void stopping_needs_no_driver_call(void **state)
{
    const fake_cuda *fake = need_fake_driver();
    tenant ours;
    move_in(&ours, state);
    await_steps(&ours, 3);
    const long own_calls = fake->counts().own_calls;
    assert_ok(hl_kernel_rest(ours.model.kernel));
    const fake_cuda_counts rested = fake->counts();
    assert_int_equal(rested.own_calls, own_calls);
    wait_until_no_kernel_runs(fake);
    assert_int_equal(fake->counts().calls, rested.calls);
    await_steps(&ours, 1);
    move_out(&ours);
}

static void nothing_runs_a_second_after_the_last_call(void **state)
{
    const fake_cuda *fake = need_fake_driver();
    const hl_route routes[] = {route_of(state), HL_ROUTE_PIPELINE, HL_ROUTE_THREADS};
    stepper models[HL_COUNT(routes)];
    for (size_t i = 0; i < HL_COUNT(routes); i++) {
        assert_ok(stepper_open(&models[i], routes[i], i));
        assert_ok(stepper_step(&models[i], LONGEST_STEP));
    }
    assert_ok(stepper_step(&models[0], SHORT_STEP));
    sleep_us(1000000);

    const fake_cuda_counts idle = fake->counts();
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    sleep_us(300000);
    getrusage(RUSAGE_SELF, &after);
    assert_int_equal(idle.running, 0);
    assert_int_equal(fake->counts().calls, idle.calls);
    /* A thread that naps is switched often, and one that spins takes time. */
    assert_in_range(after.ru_nvcsw - before.ru_nvcsw, 0, 10);
    assert_in_range((after.ru_utime.tv_sec - before.ru_utime.tv_sec) * 1000000 + after.ru_utime.tv_usec -
                        before.ru_utime.tv_usec,
                    0, 20000);
    for (size_t i = 0; i < HL_COUNT(routes); i++)
        hl_kernel_close(models[i].kernel);
}

int main(int argc, char **argv)
{
    need_gpu();
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    assert_non_null(driver);
    assert_ok(hl_cuda_open());
#define LOAD(name, suffix, parameters) assert_non_null(other.name = dlsym(driver, #name #suffix));
    OTHER_CALLS(LOAD)
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        ON_ROUTE(neighbours_get_through_and_answers_stay_right, RESIDENT),
        ON_WIDE_ROUTE(neighbours_get_through_and_answers_stay_right, RESIDENT),
        ON_ROUTE(a_burst_of_frees_does_not_wait_for_a_lease_each, RESIDENT),
        ON_GRID_ROUTES(a_neighbour_may_capture_a_graph),
        ON_ROUTE(the_callers_context_and_capture_mode_stay, RESIDENT),
        ON_ROUTE(stopping_needs_no_driver_call, RESIDENT),
        ON_ROUTE(nothing_runs_a_second_after_the_last_call, RESIDENT),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
