/* Whatever is sent arrives, and whatever comes back belongs to this call: for every length and every content. */
#include "support.h"

#include "cuda/prelude/protocol.h"

#include <stdlib.h>
#include <string.h>

enum { UNTOUCHED = 0x5c };

static const char spread_source[] = "#include <stdint.h>\n"
                                    "uint64_t spread(int m, int n, uint64_t key, const uint64_t x[m], uint64_t y[n])\n"
                                    "{\n"
                                    "    #pragma omp parallel for\n"
                                    "    for (int i = 0; i < n; i++)\n"
                                    "        y[i] = x[i % m] ^ key;\n"
                                    "    return x[m - 1] ^ key;\n"
                                    "}\n";

#define SPREAD_ARGS(m, n, key, x, y) \
    ARGS(hl_int(m), hl_int(n), hl_uint(key), hl_array(HL_U64, x, m), hl_array(HL_U64, y, n))

/* Words that the transport might take for its own. */
static uint64_t awkward_word(uint64_t *random, uint64_t call)
{
    const uint64_t words[] = {
        HL_BLANK,
        HL_BLANK,
        HL_BLANK << 32,
        HL_BLANK >> 32,
        0,
        ~0ull,
        call,
        call << 32,
        call + 1,
        (call << 24) + 16,
        HL_OUTLINE(32ull, 32ull, 16ull),
    };
    return words[next_random(random) % HL_COUNT(words)];
}

typedef enum content { RANDOM, ALL_BLANK, ONE_BLANK, AWKWARD, AS_BEFORE, CONTENTS } content;

static void fill(uint64_t *words, int count, content kind, uint64_t *random, uint64_t call)
{
    for (int i = 0; i < count && kind != AS_BEFORE; i++)
        words[i] = kind == ALL_BLANK ? HL_BLANK : kind == AWKWARD ? awkward_word(random, call) : next_random(random);
    if (kind == ONE_BLANK)
        words[next_random(random) % count] = HL_BLANK;
}

/* Often the longest or nearly none, so that short messages follow long ones. */
static int some_length(uint64_t *random, int longest)
{
    const uint64_t kind = next_random(random) % 4;
    return kind == 0 ? longest : (int)(next_random(random) % (kind == 1 ? 4 : longest));
}

typedef struct traffic {
    int words_in, words_out; /* the most */
    int calls;
    int typical_divisor; /* the kernel is tuned for calls this many times smaller */
} traffic;

static void exchange(void **state, traffic plan)
{
    uint64_t random = plan.words_in + plan.words_out;
    uint64_t *x = calloc(plan.words_in + 1, sizeof *x), *y = calloc(plan.words_out + 1, sizeof *y);
    hl_kernel *kernel = open_on(route_of(state), spread_source);
    const hl_arg largest[] = {hl_int(plan.words_in), hl_int(plan.words_out), hl_uint(0),
                              hl_array(HL_U64, x, plan.words_in), hl_array(HL_U64, y, plan.words_out)};
    const int typical_in = plan.words_in / plan.typical_divisor, typical_out = plan.words_out / plan.typical_divisor;
    assert_ok(hl_kernel_prepare(kernel, SPREAD_ARGS(typical_in, typical_out, 0, x, y), &(hl_hints){largest}));
    if (is_wide(state))
        assert_many_blocks(kernel);

    for (int call = 1; call <= plan.calls; call++) {
        const int m = 1 + some_length(&random, plan.words_in - 1), n = some_length(&random, plan.words_out);
        const content kind = call % CONTENTS;
        fill(x, m, kind, &random, HL_FIRST_COUNT + (uint64_t)call);

        /* A key of 0 sends the content back; the others make a blank of one side only. */
        const uint64_t keys[] = {0, 0, HL_BLANK, x[0] ^ HL_BLANK, next_random(&random)};
        const uint64_t key = keys[next_random(&random) % HL_COUNT(keys)];
        memset(y, UNTOUCHED, (n + 1) * sizeof *y);
        uint64_t last = 0;
        if (call % 3) {
            assert_ok(hl_kernel_call(kernel, SPREAD_ARGS(m, n, key, x, y), &last));
        } else {
            assert_ok(hl_kernel_submit(kernel, SPREAD_ARGS(m, n, key, x, y)));
            sleep_us(call % 2 * 500);
            assert_ok(hl_kernel_wait(kernel, &last));
        }
        for (int i = 0; i < n; i++)
            if (y[i] != (x[i % m] ^ key))
                fail_msg("call %d, content %d, %d words in: word %d of %d is %#lx", call, kind, m, i, n, y[i]);
        assert_int_equal(last, x[m - 1] ^ key);
        assert_int_equal(y[n], UNTOUCHED * 0x0101010101010101ull);
    }
    hl_kernel_close(kernel);
    free(x);
    free(y);
}

static void short_messages(void **state)
{
    exchange(state, (traffic){8, 8, 300, 1});
    exchange(state, (traffic){300, 300, 150, 1});
}

static void messages_of_several_pieces(void **state)
{
    exchange(state, (traffic){9000, 9000, 60, 1});
}

static void messages_too_long_to_send_eagerly(void **state)
{
    exchange(state, (traffic){70000, 70000, 25, 1});
}

static void messages_too_long_for_the_mailbox(void **state)
{
    exchange(state, (traffic){400000, 400000, 10, 1});
}

static void short_requests_with_long_replies(void **state)
{
    exchange(state, (traffic){64, 100000, 25, 1});
}

static void long_requests_with_short_replies(void **state)
{
    exchange(state, (traffic){40000, 8, 40, 1});
}

static void messages_far_longer_than_is_typical(void **state)
{
    exchange(state, (traffic){20000, 20000, 40, 1000});
}

static void bytes_of_any_length_and_alignment_go_both_ways(void **state)
{
    hl_kernel *kernel = open_on(route_of(state), "void add(int n, const unsigned char a[n], unsigned char b[n],\n"
                                                 "         unsigned char old[n])\n"
                                                 "{\n"
                                                 "    #pragma omp parallel for\n"
                                                 "    for (int i = 0; i < n; i++) {\n"
                                                 "        old[i] = b[i];\n"
                                                 "        b[i] += a[i];\n"
                                                 "    }\n"
                                                 "}\n");
    enum { LONGEST = 130, ROOM = LONGEST + 32 };
    uint64_t random = 1;
    for (int n = LONGEST; n >= 0; n--) {
        unsigned char arrays[3][ROOM], expected[3][ROOM];
        for (int i = 0; i < 3 * ROOM; i++)
            arrays[i / ROOM][i % ROOM] = next_random(&random);
        memcpy(expected, arrays, sizeof arrays);
        const int a = n % 16, b = n % 13, old = n % 11;
        for (int i = 0; i < n; i++) {
            expected[2][old + i] = arrays[1][b + i];
            expected[1][b + i] += arrays[0][a + i];
        }
        assert_ok(hl_kernel_call(kernel,
                                 ARGS(hl_int(n), hl_array(HL_U8, arrays[0] + a, n), hl_array(HL_U8, arrays[1] + b, n),
                                      hl_array(HL_U8, arrays[2] + old, n)),
                                 NULL));
        assert_memory_equal(arrays, expected, sizeof arrays);
    }
    hl_kernel_close(kernel);
}

static void a_call_that_carries_nothing_still_runs_once(void **state)
{
    hl_kernel *kernel = open_on(route_of(state), "int ticks[40];\n"
                                                 "void tick(void)\n"
                                                 "{\n"
                                                 "    #pragma omp parallel for\n"
                                                 "    for (int i = 0; i < 40; i++)\n"
                                                 "        ticks[i] += i;\n"
                                                 "}\n");
    for (int call = 0; call < 100; call++)
        assert_ok(hl_kernel_call(kernel, NULL, 0, NULL));
    int ticks[40];
    assert_ok(hl_kernel_read(kernel, "ticks", hl_array(HL_I32, ticks, 40)));
    for (int i = 0; i < 40; i++)
        assert_int_equal(ticks[i], 100 * i);
    hl_kernel_close(kernel);
}

int main(int argc, char **argv)
{
    need_gpu();
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        ON_GPU_ROUTES(short_messages),
        ON_GPU_ROUTES(messages_of_several_pieces),
        ON_WIDE_ROUTES(messages_too_long_to_send_eagerly),
        ON_WIDE_ROUTES(messages_too_long_for_the_mailbox),
        ON_WIDE_ROUTES(short_requests_with_long_replies),
        ON_GRID_ROUTES(long_requests_with_short_replies),
        ON_GRID_ROUTES(messages_far_longer_than_is_typical),
        ON_GPU_ROUTES(bytes_of_any_length_and_alignment_go_both_ways),
        ON_GPU_ROUTES(a_call_that_carries_nothing_still_runs_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
