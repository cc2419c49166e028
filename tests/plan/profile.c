/* The profile's file. version1.json is a recording that is never edited: every release must read it. */
#include "api/machine.h"
#include "api/support.h"

#include <stdio.h>
#include <sys/stat.h>

#define WITH(machine, routes) "{\"hotloop_profile\": 1, \"machine\": {" machine "}, \"routes\": {" routes "}}"

static hl_status parse(const char *text, hl_profile **profile)
{
    return hl_profile_parse("p.json", text, strlen(text), profile);
}

TEST(version_1_is_read_and_written_again)
{
    hl_profile *profile, *again;
    assert_ok(hl_profile_open(SOURCE_DIR "/tests/plan/version1.json", &profile));
    assert_string_equal(profile->machine.cpu, "AMD EPYC");
    assert_true(profile->machine.cores == 2 && profile->machine.l2_bytes == 1 << 20);
    const hl_route_profile *serial = &profile->routes[HL_ROUTE_SERIAL];
    assert_true(serial->dependent_ns == 0.9673 && serial->echo.count == 11);
    assert_true(serial->echo.points[10].bytes == 64 << 20 && serial->echo.points[10].us == 3315);
    assert_true(profile->routes[HL_ROUTE_LAUNCH].call_us == 0);

    assert_ok(hl_profile_write(profile, "now"));
    assert_ok(parse(hl_profile_json(profile), &again));
    assert_memory_equal(&again->machine, &profile->machine, sizeof again->machine);
    assert_memory_equal(again->routes, profile->routes, sizeof again->routes);
    hl_profile_close(profile);
    hl_profile_close(again);
}

TEST(what_a_later_release_adds_is_passed_over)
{
    hl_profile *profile;
    assert_ok(parse(WITH("\"cores\": 4, \"sockets\": [1]", "\"warp\": 7, \"serial\": {\"call_us\": 2, \"new\": {}}"),
                    &profile));
    assert_true(profile->routes[HL_ROUTE_SERIAL].call_us == 2);
    hl_profile_close(profile);
}

TEST(a_corrupt_profile_is_refused_with_the_cause)
{
    static const struct {
        const char *text, *cause;
    } cases[] = {
        {"", "p.json is not a usable profile: line 1"},
        {"{\"hotloop_profile\": 1,\n\"machine\": {\"co", "line 2"},
        {"[1]", "no \"hotloop_profile\" version"},
        {"{\"hotloop_profile\": 2}", "version 2, and this release reads up to 1"},
        {"{\"hotloop_profile\": 1}", "\"machine\" is not an object"},
        {WITH("", ""), "how many \"cores\""},
        {WITH("\"cores\": 1, \"cores\": 2", ""), "duplicate"},
        {WITH("\"cores\": -1", ""), "\"cores\" of \"machine\" is not a positive number"},
        {WITH("\"cores\": 1e300", ""), "\"cores\" of \"machine\""},
        {WITH("\"cores\": 1, \"cpu\": 5", ""), "\"cpu\" of \"machine\" is not a string"},
        {WITH("\"cores\": 1", "\"serial\": 5"), "\"serial\" is not an object"},
        {WITH("\"cores\": 1", "\"launch\": {\"call_us\": \"9\"}"), "\"call_us\" of \"launch\""},
        {WITH("\"cores\": 1", "\"serial\": {\"echo\": [[8, 1], [8, 2]]}"), "rising sizes"},
        {WITH("\"cores\": 1", "\"serial\": {\"read\": [[8]]}"), "\"read\" of \"serial\""},
    };
    for (size_t i = 0; i < HL_COUNT(cases); i++) {
        hl_profile *profile;
        assert_fails(parse(cases[i].text, &profile), HL_ERROR_ARGUMENT, cases[i].cause);
    }
    hl_profile *profile;
    assert_fails(hl_profile_open("absent.json", &profile), HL_ERROR_ARGUMENT, "absent.json: No such file");
    assert_fails(hl_profile_open(".", &profile), HL_ERROR_ARGUMENT, "not an ordinary file");
}

/* NULL if the kernel is planned with the machine's own profile. */
static void assert_set_aside(const char *reason)
{
    int x[] = {1, 2}, y[2];
    hl_kernel *kernel = open_text(SCALE);
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(x), INTS(y)), NULL));
    assert_ints(y, 3, 5);
    const char *given = hl_kernel_plan(kernel).set_aside;
    if (reason ? !given || !strstr(given, reason) : given != NULL)
        fail_msg("the profile was set aside for \"%s\", and not \"%s\"", given ? given : "", reason ? reason : "");
    hl_kernel_close(kernel);
}

static void store_as_own(const hl_machine_profile *machine)
{
    hl_profile *profile = calloc(1, sizeof *profile);
    assert_non_null(profile);
    profile->machine = *machine;
    assert_ok(hl_profile_write(profile, "now"));
    write_file("cache/profile.json", profile->json);
    hl_profile_close(profile);
}

TEST(a_corrupt_or_foreign_profile_is_set_aside_with_a_reason)
{
    setenv("HOTLOOP_CACHE", "cache", 1);
    assert_set_aside("has not been probed");
    write_file("cache/profile.json", "{\"hotloop_profile\": 1, \"mach");
    assert_set_aside("cache/profile.json is not a usable profile");

    hl_machine_profile here, other;
    hl_machine_describe(&here);
    store_as_own(&here);
    assert_set_aside(NULL);

    other = here;
    strcpy(other.cpu, "6502");
    store_as_own(&other);
    assert_set_aside("another processor: \"6502\"");
    other = here;
    other.cores = 1000;
    store_as_own(&other);
    assert_set_aside("is for 1000 cores");
    other = here;
    strcpy(other.gpu_stamp, "nvidia 1.0");
    store_as_own(&other);
    assert_set_aside("another GPU or driver");

    hl_profile *foreign;
    assert_ok(hl_profile_open("cache/profile.json", &foreign));
    assert_fails(hl_profile_save(foreign), HL_ERROR_ARGUMENT, "another GPU or driver");
    hl_profile_close(foreign);

    /* Saving leaves that one to its machine. */
    hl_profile *own = calloc(1, sizeof *own);
    assert_non_null(own);
    own->machine = here;
    assert_ok(hl_profile_write(own, "now"));
    assert_ok(hl_profile_save(own));
    hl_profile_close(own);
    assert_set_aside(NULL);
    assert_ok(hl_profile_open("cache/profile.json", &foreign));
    assert_string_equal(foreign->machine.gpu_stamp, other.gpu_stamp);
    hl_profile_close(foreign);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_is_read_and_written_again),
        cmocka_unit_test(what_a_later_release_adds_is_passed_over),
        cmocka_unit_test(a_corrupt_profile_is_refused_with_the_cause),
        cmocka_unit_test(a_corrupt_or_foreign_profile_is_set_aside_with_a_reason),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
