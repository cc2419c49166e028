/* The command's parsers and arithmetic, which need no kernel. */
#include "compare.h"
#include "failure.h"
#include "fill.h"
#include "literal.h"
#include "npy_header.h"
#include "text.h"

#include <math.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static void assert_mentions(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("'%s' lacks '%s'", text ? text : "", part);
}

static hl_arg number(const char *text, hl_type type)
{
    hl_arg value;
    assert_true(literal_number(text, type, &value));
    return value;
}

static void assert_refused(const char *text, hl_type type, const char *cause)
{
    hl_arg value;
    assert_false(literal_number(text, type, &value));
    assert_mentions(failure_message(), cause);
}

static void integers_are_exact(void **state)
{
    (void)state;
    assert_int_equal(number("1e6", HL_I32).number.i64, 1000000);
    assert_int_equal(number("-0x10", HL_I32).number.i64, -16);
    assert_int_equal(number("010", HL_I32).number.i64, 10);
    assert_int_equal(number("True", HL_BOOL).number.i64, 1);
    assert_int_equal(number("9007199254740993", HL_I64).number.i64, 9007199254740993);
    assert_int_equal(number("-9223372036854775808", HL_I64).number.i64, INT64_MIN);
    assert_int_equal(number("1.8446744073709551615e19", HL_U64).number.u64, UINT64_MAX);
    assert_refused("18446744073709551616", HL_U64, "does not fit");
    assert_refused("-9223372036854775809", HL_I64, "does not fit");
    assert_refused("18446744073709551614.5", HL_U64, "whole number");
    assert_refused("1.00000000000000000000000001", HL_I32, "whole number");
    assert_refused("1e-9999", HL_I32, "whole number");
    assert_refused("nan", HL_I32, "whole number");
    assert_refused("1,000", HL_I32, "not a number");
    assert_refused("", HL_I32, "not a number");
}

static void floats_round_once(void **state)
{
    (void)state;
    /* Just above the midpoint of two floats: by way of a double it would land on the midpoint, and round down. */
    assert_true(number("1.00000005960464477539062501", HL_F32).number.f64 == 0x1.000002p0);
    assert_true(number("0.1", HL_F64).number.f64 == 0.1);
    assert_true(number("0.5f", HL_F32).number.f64 == 0.5);
    assert_true(number("1e-45", HL_F32).number.f64 == 0x1p-149);
    assert_true(signbit(number("-0", HL_F64).number.f64));
    assert_true(number("-inf", HL_F32).number.f64 == -INFINITY);
    assert_true(isnan(number("nan", HL_F32).number.f64));
    assert_refused("1e39", HL_F32, "does not fit in f32");
    assert_refused("1,5", HL_F32, "not a number");
}

static void complex_numbers_take_each_spelling(void **state)
{
    (void)state;
    double complex value;
    assert_true(literal_complex("1e1-2.5j", HL_C64, &value) && value == 10 - 2.5 * I);
    assert_true(literal_complex("(1+2j)", HL_C128, &value) && value == 1 + 2 * I);
    assert_true(literal_complex("-2i", HL_C128, &value) && value == -2 * I);
    assert_true(literal_complex("3", HL_C128, &value) && value == 3);
    assert_true(literal_complex("1+infj", HL_C128, &value) && creal(value) == 1 && isinf(cimag(value)));
    static const char *const wrong[] = {"", "j", "1+j", "1+2", "1 2j", "1+2jj", "(1+2j", "()"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(literal_complex(wrong[i], HL_C128, &value));
}

static bool parse(const char *descr, const char *shape, npy_header *header)
{
    return npy_header_parse(text_format("{'descr': %s, 'fortran_order': False, 'shape': %s}", descr, shape), header);
}

static void nested_dtypes_flatten(void **state)
{
    (void)state;
    npy_header header;
    assert_true(parse("[('a', '|u1'), ('', '|V3'), ('p', [('m', '<f4', (2, 3))], (1, 2))]", "(3L,)", &header));
    assert_int_equal(header.values.element_size, 52);
    assert_int_equal(header.values.shape[0], 3);
    assert_int_equal(header.values.field_count, 3);
    assert_string_equal(header.values.fields[2].name, "p[0][1].m");
    assert_int_equal(header.values.fields[2].offset, 28);
    assert_int_equal(header.values.fields[2].count, 6);
}

static void headers_past_the_limits_are_refused(void **state)
{
    (void)state;
    npy_header header;
    assert_false(parse("[('p', [('x', '|u1')], (1000000000,))]", "()", &header));
    assert_mentions(failure_message(), "fields");
    assert_false(parse("'<f4'", "(1,1,1,1,1,1,1,1,1,1)", &header));
    assert_mentions(failure_message(), "axes");
    assert_false(parse("'<f4'", "(-1,)", &header));
    assert_mentions(failure_message(), "damaged");
    const char *deep = "'<f4'";
    for (int i = 0; i < 40; i++)
        deep = text_format("[('a', %s)]", deep);
    assert_false(parse(deep, "()", &header));
    assert_mentions(failure_message(), "nests");
    size_t bytes;
    assert_true(parse("'<f4'", "(4294967296, 4294967296)", &header));
    assert_false(array_measure(&header.values, &bytes));
}

static array floats(float *values, size_t count)
{
    return (array){.type = HL_F32, .element_size = sizeof *values, .rank = 1, .shape = {count}, .data = (char *)values};
}

static void comparison_allows_rounding_only(void **state)
{
    (void)state;
    float a[] = {100, 0, NAN, INFINITY}, b[] = {100.001f, 0.001f, -NAN, INFINITY};
    array wanted = floats(a, 4), got = floats(b, 4);
    assert_null(compare_arrays("y", &wanted, &got, -1));
    assert_mentions(compare_arrays("y", &wanted, &got, 0), "y[0] is 100.001, not 100 (2 of 4 differ)");
    b[1] = 0.1f;
    assert_mentions(compare_arrays("y", &wanted, &got, -1), "y[1]");
    b[1] = NAN;
    assert_mentions(compare_arrays("y", &wanted, &got, 1e9), "y[1]");
    b[1] = 0;
    b[3] = -INFINITY;
    assert_mentions(compare_arrays("y", &wanted, &got, 1e9), "y[3]");
    wanted.type = got.type = HL_U32;
    assert_mentions(compare_arrays("y", &wanted, &got, 1e9), "y[0]");
}

static void perturbing_changes_little_and_keeps_round_values(void **state)
{
    (void)state;
    enum { COUNT = 64 };
    float values[COUNT], before[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = before[i] = i % 3 ? 0.1f : (float)i;
    array input = floats(values, COUNT);
    uint64_t seed = 1;
    fill_perturb(&input, &seed);
    int changed = 0;
    for (int i = 0; i < COUNT; i++) {
        changed += values[i] != before[i];
        assert_true(i % 3 ? fabsf(values[i] - before[i]) < 1e-8f : values[i] == before[i]);
    }
    assert_true(changed > 0);
}

static void percentiles_take_the_nearest_rank(void **state)
{
    (void)state;
    double values[1000];
    for (int i = 0; i < 1000; i++)
        values[i] = 1000 - i;
    sort_doubles(values, 1000);
    assert_true(percentile(values, 1000, 0.5) == 500 && percentile(values, 1000, 0.999) == 999);
    assert_true(percentile(values, 1, 0.5) == 1 && percentile(values, 3, 0.99) == 3);
}

static void text_reads_well(void **state)
{
    (void)state;
    assert_string_equal(text_duration(0.0424), "42 ns");
    assert_string_equal(text_duration(9.999), "10.0 us");
    assert_string_equal(text_duration(999.9), "1.00 ms");
    assert_string_equal(text_bytes(16 << 20), "16 MiB");
    assert_string_equal(text_bytes(1023), "1023 B");
    const char *names[] = {"n", "weights", "gain", NULL};
    assert_string_equal(text_suggestion("wieghts", names), "; did you mean weights?");
    assert_string_equal(text_suggestion("N", names), "; did you mean n?");
    assert_string_equal(text_suggestion("q", names), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_exact),
        cmocka_unit_test(floats_round_once),
        cmocka_unit_test(complex_numbers_take_each_spelling),
        cmocka_unit_test(nested_dtypes_flatten),
        cmocka_unit_test(headers_past_the_limits_are_refused),
        cmocka_unit_test(comparison_allows_rounding_only),
        cmocka_unit_test(perturbing_changes_little_and_keeps_round_values),
        cmocka_unit_test(percentiles_take_the_nearest_rank),
        cmocka_unit_test(text_reads_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
