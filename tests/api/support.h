#ifndef TESTS_API_SUPPORT_H
#define TESTS_API_SUPPORT_H

#include "api/check.h"

/* The route that the running tests open their kernels on. */
extern hl_route test_route;

/* Runs the tests once for each route in $HOTLOOP_TEST_ROUTES, which is serial,threads,auto by default. */
int run_on_routes(const struct CMUnitTest *tests, size_t count);

/* The same, for those of them that are in a set. */
#define ROUTE_BIT(route) (1U << (route))
int run_on_some_routes(unsigned routes, const struct CMUnitTest *tests, size_t count);

bool route_is_gpu(void);

/* Opens "kernel.c" on the test's route. A forced `threads` gets a team however small the call is. */
hl_kernel *open_text(const char *text);
hl_kernel *open_with(const char *text, hl_options options);

/* For a function from one int to another. */
int call_with(hl_kernel *kernel, int number);

/* An empty folder, which is the working one until the tests end. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
void write_file(const char *path, const char *text);

#define ARGS(...) (const hl_arg[]){__VA_ARGS__}, HL_COUNT(((const hl_arg[]){__VA_ARGS__}))
#define INTS(array) hl_array(HL_I32, array, HL_COUNT(array))
#define FLOATS(array) hl_array(HL_F32, array, HL_COUNT(array))
#define assert_ints(array, ...) \
    assert_memory_equal(array, ((const int[]){__VA_ARGS__}), sizeof((const int[]){__VA_ARGS__}))

#define PARALLEL_FOR "\n#pragma omp parallel for\n"

/* y = 2x + 1 */
#define SCALE \
    "void scale(int n, const int x[n], int y[n]) {" PARALLEL_FOR "for (int i = 0; i < n; i++) y[i] = 2 * x[i] + 1; }"

#endif
