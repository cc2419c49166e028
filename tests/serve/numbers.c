/* The server's quick ways with JSON give exactly what jansson does. */
#include "api/check.h"
#include "decimal.h"
#include "fill.h"
#include "quick_json.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum { TRIES = 200000 };

/* Of every size, with few bits and with many, and at and beside powers of ten. */
static double random_real(uint64_t *seed)
{
    const double unit = 2 * random_unit(seed) - 1, power = pow(10, (int)(random_next(seed) % 81) - 40);
    const double kinds[] = {unit * power, (float)unit, round(unit * 1e6) / 1024, power, nextafter(power, 0), unit * 0};
    return kinds[random_next(seed) % (sizeof kinds / sizeof *kinds)];
}

TEST(reals_are_written_alike)
{
    uint64_t seed = 1;
    int taken = 0;
    for (int i = 0; i < TRIES; i++) {
        const int digits = i % 2 ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
        const double value = random_real(&seed);
        char ours[DECIMAL_BYTES], theirs[DECIMAL_BYTES] = {0}, *end = decimal_put_real(ours, value, digits);
        if (!end)
            continue;
        *end = 0;
        taken++;
        json_t *json = json_real(value);
        json_dumpb(json, theirs, sizeof theirs, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        json_decref(json);
        assert_string_equal(ours, theirs);
    }
    assert_true(LDBL_MANT_DIG < 64 || taken > TRIES / 2);
}

TEST(the_least_integer_is_written)
{
    char text[DECIMAL_BYTES];
    *decimal_put_integer(text, INT64_MIN) = 0;
    assert_string_equal(text, "-9223372036854775808");
}

/* Compares the dumps, which tell 0.0 from -0.0, and keep the order of members. */
static void assert_read_alike(const char *text)
{
    json_t *both[] = {quick_json_load(text, strlen(text)), json_loads(text, JSON_REJECT_DUPLICATES, NULL)};
    char *ours = json_dumps(both[0], 0), *theirs = json_dumps(both[1], 0);
    if (strcmp(ours ? ours : "", theirs ? theirs : "") != 0)
        fail_msg("%s is read as %s, and not as %s", text, ours ? ours : "nothing", theirs ? theirs : "nothing");
    free(ours);
    free(theirs);
    json_decref(both[0]);
    json_decref(both[1]);
}

TEST(reals_are_read_alike)
{
    uint64_t seed = 2;
    for (int i = 0; i < TRIES; i++) {
        char text[64];
        snprintf(text, sizeof text, "[%.*g]", 1 + i % 21, random_real(&seed));
        assert_read_alike(text);
    }
    assert_read_alike("[9007199254740993.0, 9007199254740993, 9223372036854775807, 1e400]");
    assert_read_alike(
        "[9007199254740993.0, 9223372036854775807, -9223372036854775808, 1e-400, 0e99999999999999999999]");
}

TEST(damaged_text_is_read_alike)
{
    static const char marks[] = "[]{},:\"-+.eE019 \n\\tx";
    uint64_t seed = 3;
    for (int i = 0; i < TRIES; i++) {
        char text[] =
            "{\"a\": [[1, -0.5e-3], [], {}], \"e\":{\"x\":true,\"t\":null}, \"\xC3\xA9\":[10,-0,2E+30,\"nan\"]} ";
        for (int changes = i % 3; changes > 0; changes--)
            text[random_next(&seed) % (sizeof text - 1)] = marks[random_next(&seed) % (sizeof marks - 1)];
        assert_read_alike(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reals_are_written_alike),
        cmocka_unit_test(the_least_integer_is_written),
        cmocka_unit_test(reals_are_read_alike),
        cmocka_unit_test(damaged_text_is_read_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
