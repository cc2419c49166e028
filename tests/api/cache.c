#include "base/cache.h"
#include "api/support.h"

#include <fcntl.h>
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

static mode_t mode_of(const char *path)
{
    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    return about.st_mode & ALLPERMS;
}

TEST(the_cache_is_private_whatever_the_umask)
{
    setenv("HOTLOOP_CACHE", "private", 1);
    const mode_t before = umask(0);
    assert_int_equal(builds_for("a", "b"), 1);
    umask(before);
    assert_int_equal(mode_of("private"), S_IRWXU);
    assert_int_equal(mode_of(only_entry("private/*")), S_IRUSR | S_IWUSR);
}

static void assert_shared_folder_is_refused(void)
{
    assert_int_equal(builds_for("a", "b") + builds_for("c", "d"), 2);
    only_entry("shared/*");
    hl_profile *profile;
    assert_fails(hl_profile_open(NULL, &profile), HL_ERROR_ARGUMENT, "other users can write to it");
}

TEST(what_others_can_write_is_refused)
{
    setenv("HOTLOOP_CACHE", "shared", 1);
    assert_int_equal(builds_for("a", "b"), 1);
    const mode_t modes[] = {0770, 0707, 01777};
    for (size_t i = 0; i < HL_COUNT(modes); i++) {
        assert_int_equal(chmod("shared", modes[i]), 0);
        assert_shared_folder_is_refused();
    }
    assert_int_equal(chmod("shared", 0755), 0);
    assert_int_equal(builds_for("a", "b"), 0);

    assert_int_equal(chmod(only_entry("shared/*"), 0666), 0);
    assert_int_equal(builds_for("a", "b"), 1);
    assert_int_equal(builds_for("a", "b"), 0);
}

TEST(what_others_own_is_refused)
{
    const uid_t other = geteuid() + 1;
    setenv("HOTLOOP_CACHE", "shared", 1);
    builds_for("a", "b");
    if (chown(only_entry("shared/*"), other, (gid_t)-1) != 0) {
        print_message("skipped: only root can give a file away\n");
        skip();
    }
    assert_int_equal(builds_for("a", "b"), 1);
    assert_int_equal(chown("shared", other, (gid_t)-1), 0);
    assert_shared_folder_is_refused();
}

static void put_numbered(int number, size_t bytes)
{
    static char zeros[1 << 20];
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    hl_cache_put((const char *[]){text, NULL}, &(hl_blob){zeros, bytes});
}

/* Makes each file that much older, and adds up their sizes. */
static off_t age_all(const char *pattern, time_t seconds)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    off_t bytes = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat about;
        assert_int_equal(stat(found.gl_pathv[i], &about), 0);
        about.st_mtim.tv_sec -= seconds;
        assert_int_equal(utimensat(AT_FDCWD, found.gl_pathv[i], (struct timespec[]){about.st_mtim, about.st_mtim}, 0),
                         0);
        bytes += about.st_size;
    }
    globfree(&found);
    return bytes;
}

enum { MIB = 1 << 20, HOUR = 3600 };

TEST(the_cap_drops_what_was_used_least_recently)
{
    setenv("HOTLOOP_CACHE", "capped", 1);
    setenv("HOTLOOP_CACHE_MIB", "1", 1);
    put_numbered(-1, MIB);
    assert_int_equal(age_all("capped/*", 0), 0);
    assert_int_equal(builds_for("used", "often") + builds_for("used", "once"), 2);
    write_file("capped/0-not-ours", "");
    for (int i = 0; i < 300; i++) {
        put_numbered(i, 12000);
        assert_true(age_all("capped/*", 2 * (time_t)HOUR) <= MIB);
        assert_int_equal(builds_for("used", "often"), 0);
    }
    assert_true(age_all("capped/*", 0) > MIB / 2);
    assert_int_equal(builds_for("used", "once"), 1);
    assert_int_equal(access("capped/0-not-ours", F_OK), 0);
    unsetenv("HOTLOOP_CACHE_MIB");
}

TEST(what_is_unused_for_a_month_goes)
{
    setenv("HOTLOOP_CACHE", "aging", 1);
    assert_int_equal(builds_for("a", "b"), 1);
    age_all("aging/*", (time_t)HOUR * 24 * 31);
    for (int i = 0; i < 200; i++)
        put_numbered(i, 1);
    assert_int_equal(builds_for("a", "b"), 1);
}

TEST(an_edited_header_is_seen)
{
    static const char *const sources[] = {
        "#include \"step.h\"\nint walk(int n) { return n * STEP; }",
        "#include \"step.h\"\nint walk(int n) { return n ? STEP + walk(n - 1) : 0; }", /* runs from the original file */
    };
    setenv("HOTLOOP_CACHE", "headers", 1);
    for (size_t i = 0; i < 2 * HL_COUNT(sources); i++) {
        /* Its size and its date stay the same. */
        write_file("step.h", i % 2 ? "#define STEP 3" : "#define STEP 2");
        assert_int_equal(utimensat(AT_FDCWD, "step.h", (struct timespec[]){{1}, {1}}, 0), 0);
        write_file("walk.c", sources[i / 2]);
        hl_kernel *kernel;
        assert_ok(hl_kernel_open("walk.c", &(hl_options){.function = "walk"}, &kernel));
        assert_int_equal(call_with(kernel, 5), i % 2 ? 15 : 10);
        hl_kernel_close(kernel);
    }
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
        cmocka_unit_test(the_cache_is_private_whatever_the_umask),
        cmocka_unit_test(what_others_can_write_is_refused),
        cmocka_unit_test(what_others_own_is_refused),
        cmocka_unit_test(the_cap_drops_what_was_used_least_recently),
        cmocka_unit_test(what_is_unused_for_a_month_goes),
        cmocka_unit_test(an_edited_header_is_seen),
        cmocka_unit_test(a_failure_is_not_kept),
        cmocka_unit_test(a_kernel_is_compiled_once),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
