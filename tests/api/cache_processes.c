/* The cache among processes that race, die, or run on other machines. Only children use the library. */
#include "api/child.h"
#include "api/support.h"
#include "base/file.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CANNOT_MOUNT = 77 };

/* The linker sends write() and fopen() here. */
static int writes_until_killed;
static const char *processor_file;

ssize_t __real_write(int file, const void *data, size_t bytes);
ssize_t __wrap_write(int file, const void *data, size_t bytes)
{
    struct stat about;
    if (writes_until_killed && fstat(file, &about) == 0 && about.st_nlink && S_ISREG(about.st_mode) &&
        --writes_until_killed == 0) {
        __real_write(file, data, bytes / 2);
        raise(SIGKILL);
    }
    return __real_write(file, data, bytes);
}

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode)
{
    return __real_fopen(processor_file && strcmp(path, "/proc/cpuinfo") == 0 ? processor_file : path, mode);
}

static int use_kernel(const void *unused)
{
    (void)unused;
    hl_kernel *kernel = open_text("int twice(int n) { return 2 * n; }");
    assert_int_equal(call_with(kernel, 21), 42);
    hl_kernel_close(kernel);
    return 0;
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static int store_nothing(const void *unused)
{
    writes_until_killed = 1;
    return use_kernel(unused);
}

static int use_kernel_when_told(const void *gate)
{
    const int *ends = gate;
    char nothing;
    close(ends[1]);
    assert_int_equal(read(ends[0], &nothing, 1), 0);
    return use_kernel(NULL);
}

TEST(sixteen_processes_start_cold_at_once)
{
    setenv("HOTLOOP_CACHE", "new/crowded", 1);
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    pid_t children[16];
    for (size_t i = 0; i < HL_COUNT(children); i++)
        children[i] = start_child(use_kernel_when_told, gate);
    close(gate[0]);
    close(gate[1]);
    for (size_t i = 0; i < HL_COUNT(children); i++)
        assert_int_equal(await_child(children[i]), 0);
    assert_int_equal(count_files("new/crowded/*"), 1);
    assert_int_equal(run_child(store_nothing, NULL), 0);
}

static int die_in_write(const void *which)
{
    writes_until_killed = *(const int *)which;
    return use_kernel(NULL);
}

TEST(a_kill_in_mid_write_leaves_no_entry)
{
    setenv("HOTLOOP_CACHE", "killed", 1);
    for (int which = 1; which <= 2; which++) {
        assert_int_equal(run_child(die_in_write, &which), -SIGKILL);
        assert_int_equal(count_files("killed/*"), which);
        assert_int_equal(count_files("killed/*.hotloop"), 0);
    }
    assert_int_equal(run_child(use_kernel, NULL), 0);
    assert_int_equal(run_child(store_nothing, NULL), 0);
}

static int use_other_processor(const void *path)
{
    processor_file = path;
    return use_kernel(NULL);
}

TEST(each_kind_of_processor_has_its_own_code)
{
    static const struct {
        const char *description;
        size_t entries;
    } machines[] = {
        {"model : 1\ncpu MHz : 1000\nflags : sse2 avx2\n", 1},
        {"model : 1\ncpu MHz : 2000\nflags : sse2 avx2\n", 1},
        {"model : 1\ncpu MHz : 1000\nflags : sse2\n", 2},
        {"model : 2\ncpu MHz : 1000\nflags : sse2\n", 3},
        {"", 3},
    };
    setenv("HOTLOOP_CACHE", "home", 1);
    for (size_t i = 0; i < HL_COUNT(machines); i++) {
        write_file("cpuinfo", machines[i].description);
        assert_int_equal(run_child(use_other_processor, "cpuinfo"), 0);
        assert_int_equal(count_files("home/*"), machines[i].entries);
    }
}

static int store_past_limit(const void *unused)
{
    (void)unused;
    static char zeros[8192];
    const struct rlimit limit = {sizeof zeros, sizeof zeros};
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    hl_cache_put((const char *[]){"key", NULL}, &(hl_blob){zeros, sizeof zeros});
    return 0;
}

TEST(a_limit_on_file_sizes_raises_no_signal)
{
    setenv("HOTLOOP_CACHE", "limited", 1);
    assert_int_equal(run_child(store_past_limit, NULL), 0);
    assert_int_equal(count_files("limited/*"), 0);
}

/* ---- File systems, which only the child that mounts one sees ---- */

static bool write_setting(const char *path, const char *text)
{
    const int file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && hl_file_write(file, text, strlen(text)) && close(file) == 0;
}

static bool mount_cache(unsigned long flags, const char *options)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "0 %u 1", geteuid());
    snprintf(group, sizeof group, "0 %u 1", getegid());
    setenv("HOTLOOP_CACHE", "mounted", 1);
    mkdir("mounted", S_IRWXU);
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_setting("/proc/self/uid_map", user) &&
           write_setting("/proc/self/setgroups", "deny") && write_setting("/proc/self/gid_map", group) &&
           mount("cache", "mounted", "tmpfs", flags, options) == 0;
}

static int use_full_folder(const void *unused)
{
    if (!mount_cache(0, "mode=700,size=4k"))
        return CANNOT_MOUNT;
    use_kernel(unused);
    assert_int_equal(count_files("mounted/*"), 0);
    return 0;
}

static int use_read_only_folder(const void *unused)
{
    if (!mount_cache(MS_RDONLY, "mode=700"))
        return CANNOT_MOUNT;
    use_kernel(unused);
    assert_int_equal(mount(NULL, "mounted", NULL, MS_REMOUNT, NULL), 0);
    use_kernel(unused);
    assert_int_equal(mount(NULL, "mounted", NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
    assert_int_equal(count_files("mounted/*"), 1);
    return use_kernel(unused);
}

static int use_noexec_folder(const void *unused)
{
    char folder[PATH_MAX];
    if (!mount_cache(MS_NOEXEC, "mode=700"))
        return CANNOT_MOUNT;
    assert_non_null(realpath("mounted", folder));
    setenv("TMPDIR", folder, 1);
    use_kernel(unused);
    return store_nothing(unused);
}

TEST(a_full_read_only_or_noexec_folder_only_costs_time)
{
    int (*const bodies[])(const void *) = {use_full_folder, use_read_only_folder, use_noexec_folder};
    for (size_t i = 0; i < HL_COUNT(bodies); i++) {
        const int status = run_child(bodies[i], NULL);
        if (status == CANNOT_MOUNT) {
            print_message("skipped: this process may not mount in a namespace of its own\n");
            skip();
        }
        assert_int_equal(status, 0);
    }
}

int main(void)
{
    test_route = HL_ROUTE_SERIAL; /* `auto` would store its plan too */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_processes_start_cold_at_once),
        cmocka_unit_test(a_kill_in_mid_write_leaves_no_entry),
        cmocka_unit_test(each_kind_of_processor_has_its_own_code),
        cmocka_unit_test(a_limit_on_file_sizes_raises_no_signal),
        cmocka_unit_test(a_full_read_only_or_noexec_folder_only_costs_time),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
