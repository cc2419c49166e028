/* Large arrays on their way through the ring: as chunks of a loop, and as the frame of any other call. */
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { KIB = 1024, SMALL_RING = 64 * KIB, LONGEST = 100003, MARGIN = 5 };

/* A halo, bytes that start at odd offsets, an array that is updated in place, margins that are left alone, and serial
 * code on both sides of a reduction. */
static const char blend_source[] = "long blend(int n, const int x[n], unsigned char y[n], unsigned z[n])\n"
                                   "{\n"
                                   "    long sum = 3 * n;\n"
                                   "    #pragma omp parallel for reduction(+:sum)\n"
                                   "    for (int i = 5; i < n - 5; i++) {\n"
                                   "        y[i] = x[i - 2] + x[i + 3];\n"
                                   "        z[i] += 1000 / x[i];\n"
                                   "        sum += x[i];\n"
                                   "    }\n"
                                   "    return sum - 1;\n"
                                   "}\n";

typedef struct blender {
    hl_kernel *kernel;
    uint64_t random;
    int32_t *x;
    uint8_t *y;
    uint32_t *z;
    int n;
    int64_t sum, expected_sum;
    uint8_t expected_y[LONGEST + 1];
    uint32_t expected_z[LONGEST + 1];
    _Alignas(16) char memory[3][4 * LONGEST + 20];
} blender;

static hl_kernel *open_with_ring(hl_route route, const char *source, size_t staging_bytes)
{
    hl_kernel *kernel;
    assert_ok(hl_kernel_open_source("kernel.c", source, &(hl_options){.route = route, .staging_bytes = staging_bytes},
                                    &kernel));
    return kernel;
}

static blender *blender_open(hl_route route, size_t staging_bytes)
{
    blender *self = calloc(1, sizeof *self);
    assert_non_null(self);
    self->kernel = open_with_ring(route, blend_source, staging_bytes);
    self->x = (int32_t *)self->memory[0];
    self->y = (uint8_t *)self->memory[1];
    self->z = (uint32_t *)self->memory[2];
    return self;
}

static void blender_close(blender *self)
{
    hl_kernel_close(self->kernel);
    free(self);
}

/* Draws numbers within `mask`, and works out the answer. The element after each array's last must stay as it is. */
static void draw(blender *self, int n, uint32_t mask)
{
    self->n = n;
    self->expected_sum = 3 * n - 1;
    for (int i = 0; i <= n; i++) {
        const uint64_t bits = next_random(&self->random);
        self->x[i] = (int32_t)((bits & mask) / 2 | 1);
        self->y[i] = self->expected_y[i] = (uint8_t)(bits >> 24);
        self->z[i] = self->expected_z[i] = bits >> 32 & mask;
    }
    for (int i = MARGIN; i < n - MARGIN; i++) {
        self->expected_y[i] = (uint8_t)((uint32_t)self->x[i - 2] + (uint32_t)self->x[i + 3]);
        self->expected_z[i] += (uint32_t)(1000 / self->x[i]);
        self->expected_sum += self->x[i];
    }
}

#define BLEND_ARGS(self)                                                                                   \
    ARGS(hl_int((self)->n), hl_array(HL_I32, (self)->x, (self)->n), hl_array(HL_U8, (self)->y, (self)->n), \
         hl_array(HL_U32, (self)->z, (self)->n))

static hl_status blend(blender *self)
{
    return hl_kernel_call(self->kernel, BLEND_ARGS(self), &self->sum);
}

static bool is_right(const blender *self)
{
    const size_t count = (size_t)self->n + 1;
    return self->sum == self->expected_sum && !memcmp(self->y, self->expected_y, count) &&
           !memcmp(self->z, self->expected_z, count * sizeof *self->z);
}

static void assert_blends(blender *self, int n, uint32_t mask)
{
    draw(self, n, mask);
    assert_ok(blend(self));
    assert_true(is_right(self));
}

static void any_length_fits_a_small_ring(void **state)
{
    static const int lengths[] = {LONGEST, 0, 10, 11, 27, 4099, 70001, 65536 + 10, LONGEST};
    blender *self = blender_open(route_of(state), SMALL_RING);
    for (size_t i = 0; i < HL_COUNT(lengths); i++) {
        assert_blends(self, lengths[i], i % 2 ? 0xff : ~0u);
        assert_in_range(hl_kernel_traffic(self->kernel).staging_bytes, 1, SMALL_RING);
    }
    assert_many_blocks(self->kernel);
    blender_close(self);
}

static void a_failed_check_ends_the_call_and_not_the_next(void **state)
{
    static const int places[] = {MARGIN, LONGEST / 2, LONGEST - MARGIN - 1};
    blender *self = blender_open(route_of(state), SMALL_RING);
    for (size_t i = 0; i < HL_COUNT(places); i++) {
        draw(self, LONGEST, 0xff);
        self->x[places[i]] = 0;
        assert_status(blend(self), HL_ERROR_CHECK);
        assert_error_mentions("kernel.c:7");
        assert_blends(self, LONGEST, 0xffff);
    }
    blender_close(self);
}

static void a_larger_call_gets_a_larger_grid(void **state)
{
    blender *self = blender_open(route_of(state), 0);
    assert_blends(self, 100, 0xff);
    const uint64_t before = hl_kernel_traffic(self->kernel).staging_bytes;
    assert_blends(self, LONGEST, 0xff);
    assert_true(hl_kernel_traffic(self->kernel).staging_bytes > before);
    blender_close(self);
}

/* Neither kernel may wait for a host that is waiting for the other. */
static void submitted_calls_may_be_awaited_in_any_order(void **state)
{
    blender *both[] = {blender_open(route_of(state), SMALL_RING), blender_open(route_of(state), SMALL_RING)};
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 2; i++) {
            draw(both[i], LONGEST, 0xfff);
            both[i]->x[MARGIN] *= round || i;
            assert_ok(hl_kernel_submit(both[i]->kernel, BLEND_ARGS(both[i])));
        }
        assert_ok(hl_kernel_wait(both[1]->kernel, &both[1]->sum));
        assert_true(is_right(both[1]));
        assert_status(hl_kernel_wait(both[0]->kernel, &both[0]->sum), round ? HL_OK : HL_ERROR_CHECK);
        if (round)
            assert_true(is_right(both[0]));
        else
            assert_error_mentions("kernel.c:7");
    }
    blender_close(both[0]);
    blender_close(both[1]);
}

static void pinned_arrays_are_used_in_place(void **state)
{
    blender *self = blender_open(route_of(state), SMALL_RING);
    void *allocated;
    assert_ok(hl_buffer_alloc(sizeof self->memory[0], &allocated));
    self->x = allocated;
    assert_blends(self, LONGEST, 0xff);
    assert_ok(hl_buffer_register(self->memory[1], 2 * sizeof self->memory[1]));
    assert_blends(self, LONGEST, 0xff);
    /* What is not staged is not packed either. */
    assert_true(hl_kernel_traffic(self->kernel).to_gpu >= 8 * (uint64_t)(LONGEST - 2 * MARGIN));

    self->x++, self->y++;
    assert_blends(self, LONGEST, 0xff);
    assert_ok(hl_buffer_unregister(self->memory[1]));
    assert_blends(self, LONGEST, 0xff);
    hl_buffer_free(allocated);
    blender_close(self);
}

static void packing_follows_the_data(void **state)
{
    blender *self = blender_open(route_of(state), 16 * (size_t)SMALL_RING);
    assert_blends(self, LONGEST, ~0u);
    assert_blends(self, LONGEST, ~0u);
    const hl_traffic raw = hl_kernel_traffic(self->kernel);
    assert_in_range(raw.from_gpu, 4.95 * LONGEST, 5.05 * LONGEST);
    for (int call = 0; call < 8; call++)
        assert_blends(self, LONGEST, 0xff);
    const hl_traffic packed = hl_kernel_traffic(self->kernel);
    assert_true(packed.to_gpu < raw.to_gpu / 2);
    assert_true(packed.from_gpu < raw.from_gpu / 2);
    blender_close(self);
}

/* The kernel is still there, waiting for parcels, when the host gives up. */
static void a_failing_driver_ends_the_wait(void **state)
{
    const fake_cuda *fake = need_fake_driver();
    blender *self = blender_open(route_of(state), SMALL_RING);
    assert_blends(self, LONGEST, 0xff);
    fake->fail_call("cuGraphLaunch", 1);
    assert_status(blend(self), HL_ERROR_DEVICE);
    assert_blends(self, LONGEST, 0xff);

    fake->fail_call("cuStreamQuery", 1);
    hl_status status = HL_OK;
    for (int call = 0; call < 20 && status == HL_OK; call++)
        status = blend(self);
    assert_status(status, fake->failed_call() ? HL_ERROR_DEVICE : HL_OK);
    fake->fail_call(NULL, 0);
    assert_blends(self, LONGEST, 0xff);

    assert_ok(hl_kernel_submit(self->kernel, BLEND_ARGS(self)));
    fake->set_sticky_error(700);
    status = hl_kernel_wait(self->kernel, NULL);
    assert_status(status == HL_OK ? blend(self) : status, HL_ERROR_DEVICE);
    blender_close(self);
    fake->set_sticky_error(0);
}

/* Freeing waits for the kernel, which waits for the calling thread. */
static void another_thread_may_free_memory_meanwhile(void **state)
{
    blender *self = blender_open(route_of(state), SMALL_RING);
    assert_blends(self, LONGEST, 0xff);
    atomic_bool done = false;
    pthread_t neighbour;
    assert_int_equal(pthread_create(&neighbour, NULL, keep_freeing, &done), 0);
    bool right = true;
    for (int call = 0; call < 3; call++) {
        draw(self, LONGEST, 0xff);
        right &= blend(self) == HL_OK && is_right(self);
    }
    done = true;
    pthread_join(neighbour, NULL);
    assert_true(right);
    blender_close(self);
}

static void float_sums_repeat(void **state)
{
    hl_kernel *kernel = open_on(route_of(state), "float total(int n, const float x[n])\n"
                                                 "{\n"
                                                 "    float sum = 0;\n"
                                                 "    #pragma omp parallel for reduction(+:sum)\n"
                                                 "    for (int i = 0; i < n; i++)\n"
                                                 "        sum += x[i];\n"
                                                 "    return sum;\n"
                                                 "}\n");
    static float x[LONGEST];
    uint64_t random = 1;
    for (int i = 0; i < LONGEST; i++)
        x[i] = (float)(int32_t)next_random(&random);
    float sums[6];
    for (size_t i = 0; i < HL_COUNT(sums); i++) {
        assert_ok(hl_kernel_call(kernel, ARGS(hl_int(LONGEST), hl_array(HL_F32, x, LONGEST)), &sums[i]));
        assert_memory_equal(&sums[i], &sums[0], sizeof *sums);
        assert_ok(hl_kernel_call(kernel, ARGS(hl_int(i * 9001), hl_array(HL_F32, x, LONGEST)), NULL));
    }
    hl_kernel_close(kernel);
}

static void rows_may_grow_until_one_does_not_fit(void **state)
{
    enum { ROWS = 7, STAGING = 1024 * KIB, WIDEST = STAGING / 4 };
    hl_kernel *kernel = open_with_ring(route_of(state),
                                       "void sums(int rows, int n, const int x[rows][n], int y[rows])\n"
                                       "{\n"
                                       "    #pragma omp parallel for\n"
                                       "    for (int r = 0; r < rows; r++) {\n"
                                       "        int sum = 0;\n"
                                       "        for (int i = 0; i < n; i++)\n"
                                       "            sum += x[r][i];\n"
                                       "        y[r] = sum;\n"
                                       "    }\n"
                                       "}\n",
                                       STAGING);
    static int32_t x[ROWS * WIDEST];
    static const int widths[] = {33, 45001, WIDEST, 5};
    for (int i = 0; i < ROWS * WIDEST; i++)
        x[i] = i % 1009;
    for (size_t k = 0; k < HL_COUNT(widths); k++) {
        const int n = widths[k];
        int32_t y[ROWS], expected[ROWS] = {0};
        for (int i = 0; i < ROWS * n; i++)
            expected[i / n] += x[i];
        assert_status(
            hl_kernel_call(kernel,
                           ARGS(hl_int(ROWS), hl_int(n), hl_array(HL_I32, x, HL_COUNT(x)), hl_array(HL_I32, y, ROWS)),
                           NULL),
            n == WIDEST ? HL_ERROR_ROUTE : HL_OK);
        if (n == WIDEST)
            assert_error_mentions("of 'x'");
        else
            assert_memory_equal(y, expected, sizeof y);
        assert_true(hl_kernel_traffic(kernel).staging_bytes <= STAGING);
    }
    hl_kernel_close(kernel);
}

/* All three legs in one call: the table and the scattered array cannot come in chunks. */
static void large_arrays_beside_the_chunks_take_the_ring_too(void **state)
{
    enum { N = 100003 };
    hl_kernel *kernel =
        open_with_ring(route_of(state),
                       "void mix(int n, const int from[n], const int table[n], int y[n], int marks[n])\n"
                       "{\n"
                       "    #pragma omp parallel for\n"
                       "    for (int i = 0; i < n; i++) {\n"
                       "        y[i] = table[from[i]];\n"
                       "        marks[from[i]] += i;\n"
                       "    }\n"
                       "}\n",
                       4 * (size_t)SMALL_RING);
    static int32_t from[N], table[N], y[N], marks[N];
    for (int call = 0; call < 3; call++) {
        for (int i = 0; i < N; i++)
            from[i] = (i * 7 + call) % N, table[i] = i * 3 + call, marks[i] = i;
        from[N / 2] = call == 1 ? N : from[N / 2];
        assert_status(hl_kernel_call(kernel,
                                     ARGS(hl_int(N), hl_array(HL_I32, from, N), hl_array(HL_I32, table, N),
                                          hl_array(HL_I32, y, N), hl_array(HL_I32, marks, N)),
                                     NULL),
                      call == 1 ? HL_ERROR_CHECK : HL_OK);
        for (int i = 0; call != 1 && i < N; i++)
            assert_true(y[i] == table[from[i]] && marks[from[i]] == from[i] + i);
    }
    hl_kernel_close(kernel);
}

static void a_loop_that_cannot_be_cut_is_declined_with_its_line(void **state)
{
    hl_kernel *kernel = open_on(route_of(state), "void spread(int n, int y[n])\n"
                                                 "{\n"
                                                 "    #pragma omp parallel for\n"
                                                 "    for (int i = 0; i < n; i++)\n"
                                                 "        y[i * 7 % n] = i;\n"
                                                 "}\n");
    int32_t y[10];
    assert_status(hl_kernel_call(kernel, ARGS(hl_int(10), hl_array(HL_I32, y, 10)), NULL), HL_ERROR_ROUTE);
    assert_error_mentions("kernel.c:");
    hl_kernel_close(kernel);
}

#define ON_CHUNKED_ROUTES(test) ON_ROUTE(test, PIPELINE), ON_ROUTE(test, PACKED)
#define ON_RING_ROUTES(test) ON_CHUNKED_ROUTES(test), ON_GRID_ROUTES(test)

int main(void)
{
    need_gpu();
    const struct CMUnitTest tests[] = {
        ON_RING_ROUTES(any_length_fits_a_small_ring),
        ON_RING_ROUTES(a_failed_check_ends_the_call_and_not_the_next),
        ON_RING_ROUTES(submitted_calls_may_be_awaited_in_any_order),
        ON_RING_ROUTES(pinned_arrays_are_used_in_place),
        ON_ROUTE(another_thread_may_free_memory_meanwhile, PIPELINE),
        ON_GRID_ROUTES(another_thread_may_free_memory_meanwhile),
        ON_ROUTE(a_larger_call_gets_a_larger_grid, PIPELINE),
        ON_ROUTE(packing_follows_the_data, PACKED),
        ON_ROUTE(float_sums_repeat, PIPELINE),
        ON_CHUNKED_ROUTES(rows_may_grow_until_one_does_not_fit),
        ON_CHUNKED_ROUTES(large_arrays_beside_the_chunks_take_the_ring_too),
        ON_ROUTE(a_loop_that_cannot_be_cut_is_declined_with_its_line, PIPELINE),
        ON_ROUTE(a_failing_driver_ends_the_wait, PIPELINE),
        ON_ROUTE(a_failing_driver_ends_the_wait, LAUNCH),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
