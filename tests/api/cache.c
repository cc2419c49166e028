#include "base/cache.h"
#include "api/support.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static hl_status build(void *builds, hl_blob *code)
{
    ++*(int *)builds;
    *code = (hl_blob){strdup("the code"), strlen("the code")};
    return HL_OK;
}

static int builds_for(const char *first, const char *second)
{
    int builds = 0;
    hl_blob code;
    assert_ok(hl_cache_get((const char *[]){first, second, NULL}, build, &builds, &code));
    assert_int_equal(code.bytes, strlen("the code"));
    assert_memory_equal(code.data, "the code", code.bytes);
    free(code.data);
    return builds;
}

static const char *only_entry(const char *pattern)
{
    static char path[256];
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

TEST(only_the_same_key_hits)
{
    setenv("HOTLOOP_CACHE", "new/nested folder", 1);
    assert_int_equal(builds_for("ab", "c"), 1);
    assert_int_equal(builds_for("ab", "c"), 0);
    assert_int_equal(builds_for("a", "bc"), 1);
    assert_int_equal(builds_for("ab", "c"), 0);
}

TEST(a_damaged_entry_is_replaced)
{
    setenv("HOTLOOP_CACHE", "damaged", 1);
    assert_int_equal(builds_for("a", "b"), 1);
    const char *const damage[] = {"", "the", "the code", "the cade12345678"};
    for (size_t i = 0; i < HL_COUNT(damage); i++) {
        write_file(only_entry("damaged/*"), damage[i]);
        assert_int_equal(builds_for("a", "b"), 1);
        assert_int_equal(builds_for("a", "b"), 0);
    }
}

TEST(a_folder_that_cannot_be_written_only_costs_time)
{
    setenv("HOTLOOP_CACHE", "locked", 1);
    assert_int_equal(builds_for("a", "b"), 1);
    assert_int_equal(chmod("locked", S_IRUSR | S_IXUSR), 0);
    assert_int_equal(builds_for("a", "b"), 0);
    assert_int_equal(builds_for("c", "d"), 1);
    assert_int_equal(chmod("locked", S_IRWXU), 0);

    write_file("file", "");
    setenv("HOTLOOP_CACHE", "file/cache", 1);
    assert_int_equal(builds_for("a", "b") + builds_for("a", "b"), 2);
    hl_kernel *kernel = open_text("int answer(void) { return 42; }");
    int result;
    assert_ok(hl_kernel_call(kernel, NULL, 0, &result));
    assert_int_equal(result, 42);
    hl_kernel_close(kernel);
}

static hl_status refuse(void *context, hl_blob *code)
{
    (void)context, (void)code;
    return hl_fail(HL_ERROR_SOURCE, "no good");
}

TEST(a_failure_is_not_kept)
{
    hl_blob code;
    setenv("HOTLOOP_CACHE", "failing", 1);
    assert_fails(hl_cache_get((const char *[]){"a", "b", NULL}, refuse, NULL, &code), HL_ERROR_SOURCE, "no good");
    assert_int_equal(builds_for("a", "b"), 1);
}

TEST(a_kernel_is_compiled_once)
{
    unsetenv("HOTLOOP_CACHE");
    setenv("XDG_CACHE_HOME", "xdg", 1);
    test_route = HL_ROUTE_SERIAL; /* `auto` would store its plan too */
    struct stat entries[2];
    for (int i = 0; i < 2; i++) {
        hl_kernel *kernel = open_text("int answer(void) { return 42; }");
        assert_ok(hl_kernel_prepare(kernel, NULL, 0, NULL));
        hl_kernel_close(kernel);
        assert_int_equal(stat(only_entry("xdg/hotloop/*"), &entries[i]), 0);
    }
    assert_int_equal(entries[0].st_ino, entries[1].st_ino);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_key_hits),
        cmocka_unit_test(a_damaged_entry_is_replaced),
        cmocka_unit_test(a_folder_that_cannot_be_written_only_costs_time),
        cmocka_unit_test(a_failure_is_not_kept),
        cmocka_unit_test(a_kernel_is_compiled_once),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
