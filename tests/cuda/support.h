/* What the tests of the GPU routes share. They run on whichever driver the process finds, real or fake. */
#ifndef TESTS_CUDA_SUPPORT_H
#define TESTS_CUDA_SUPPORT_H

#include "base/error.h"
#include "fake_cuda/fake_cuda.h"
#include "hotloop.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define assert_status(call, expected)                                                         \
    do {                                                                                      \
        const hl_status got = (call);                                                         \
        if (got != (expected))                                                                \
            fail_msg("%s: %s (last error: %s)", #call, hl_status_text(got), hl_last_error()); \
    } while (0)
#define assert_ok(call) assert_status(call, HL_OK)

#define assert_error_mentions(text)                                            \
    do {                                                                       \
        if (!strstr(hl_last_error(), text))                                    \
            fail_msg("\"%s\" does not mention \"%s\"", hl_last_error(), text); \
    } while (0)

/* An array and its length, for hl_kernel_call() and the like. */
#define ARGS(...) (hl_arg[]){__VA_ARGS__}, HL_COUNT(((hl_arg[]){__VA_ARGS__}))

/* Entries of a cmocka table. The test finds its route with route_of(), and is_wide() tells it to use many blocks. */
enum { WIDE = 0x100 };
#define TEST_ENTRY(name, test, state)                                        \
    {                                                                        \
        name, test, note_driver_counts, check_driver_counts, (void *)(state) \
    }
#define ON_ROUTE(test, route) TEST_ENTRY(#test " on " #route, test, HL_ROUTE_##route)
#define ON_WIDE_ROUTE(test, route) TEST_ENTRY(#test " on wide " #route, test, WIDE | HL_ROUTE_##route)
#define ON_WIDE_ROUTES(test) ON_WIDE_ROUTE(test, RESIDENT), ON_WIDE_ROUTE(test, LAUNCH)
#define ON_GRID_ROUTES(test) ON_ROUTE(test, RESIDENT), ON_ROUTE(test, LAUNCH)
#define ON_GPU_ROUTES(test) ON_GRID_ROUTES(test), ON_ROUTE(test, GPU_SERIAL)

hl_route route_of(void **state);
bool is_wide(void **state);

/* Keeps a change of tuning from quietly taking a test off the paths that it is for. */
void assert_many_blocks(const hl_kernel *kernel);

/* On the fake driver, a test fails if it leaks or misuses anything. */
int note_driver_counts(void **state);
int check_driver_counts(void **state);

/* Skips the test on a real driver. */
const fake_cuda *need_fake_driver(void);
void wait_until_no_kernel_runs(const fake_cuda *fake);

/* Exits with ctest's status for a skipped test if the GPU routes do not apply, unless the driver is the fake. */
void need_gpu(void);

hl_kernel *open_on(hl_route route, const char *source);
uint64_t next_random(uint64_t *state);
void sleep_us(long microseconds);

/* A thread that allocates and frees buffers until the atomic_bool at `done` is set. */
void *keep_freeing(void *done);

/* A kernel with weights and state, and the same sums on the host to check it by. A step returns how many there have
 * been, and sets y[i] to x[i] times a weight plus a history that every earlier step went into. */
enum { WEIGHTS = 64, HISTORY = 3000, LONGEST_STEP = 100000 };

typedef struct stepper {
    hl_kernel *kernel;
    uint64_t random;
    uint32_t steps, weights[WEIGHTS], history[HISTORY];
} stepper;

/* These return the library's status, and HL_ERROR_CHECK for a wrong answer. */
hl_status stepper_open(stepper *model, hl_route route, uint64_t seed);
hl_status stepper_prepare(stepper *model, int n);
hl_status stepper_step(stepper *model, int n);
hl_status stepper_bind_weights(stepper *model);
hl_status stepper_bind_history(stepper *model);
hl_status stepper_read_history(stepper *model);
hl_status stepper_clone(stepper *model, stepper *clone);

#endif
