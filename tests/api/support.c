#include "api/support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

hl_route test_route;

int run_on_routes(const struct CMUnitTest *tests, size_t count)
{
    return run_on_some_routes(~0U, tests, count);
}

int run_on_some_routes(unsigned routes, const struct CMUnitTest *tests, size_t count)
{
    const char *chosen = getenv("HOTLOOP_TEST_ROUTES");
    char names[128], *rest = names;
    snprintf(names, sizeof names, "%s", chosen ? chosen : "serial,threads,auto");
    int failures = 0;
    for (const char *name; (name = strsep(&rest, ","));) {
        if (hl_route_find(name, &test_route) != HL_OK) {
            print_error("%s\n", hl_last_error());
            return 1;
        }
        if (!(routes & ROUTE_BIT(test_route)))
            continue;
        print_message("On %s:\n", name);
        failures += _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    }
    return failures != 0;
}

bool route_is_gpu(void)
{
    return test_route > HL_ROUTE_THREADS;
}

hl_kernel *open_with(const char *text, hl_options options)
{
    hl_kernel *kernel;
    options.route = test_route;
    if (test_route == HL_ROUTE_THREADS && options.threads == 0)
        options.threads = 3;
    assert_ok(hl_kernel_open_source("kernel.c", text, &options, &kernel));
    return kernel;
}

hl_kernel *open_text(const char *text)
{
    return open_with(text, (hl_options){0});
}

int call_with(hl_kernel *kernel, int number)
{
    int result;
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(number)), &result));
    return result;
}

static char scratch[] = P_tmpdir "/hotloop-test-XXXXXX";

int enter_scratch_folder(void **state)
{
    (void)state;
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

int leave_scratch_folder(void **state)
{
    (void)state;
    return nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0);
    assert_true(file && fclose(file) == 0);
}
