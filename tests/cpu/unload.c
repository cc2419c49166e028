/* The shared library as a plug-in. */
#include "api/check.h"
#include "threads.h"

#include <dlfcn.h>

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

TEST(unloading_leaves_no_threads)
{
    const int before = count_threads();
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(LIBRARY, RTLD_NOW);
        if (!library) {
            fail_msg("%s", dlerror());
            return;
        }
        hl_kernel *kernel;
        float x[4] = {1, 2, 3, 4}, y[4] = {0};
        const hl_arg args[] = {hl_int(4), hl_array(HL_F32, x, 4), hl_array(HL_F32, y, 4)};
        const hl_options options = {.route = HL_ROUTE_THREADS, .threads = 2};
        assert_ok(FIND(library, hl_kernel_open)(SOURCE_DIR "/examples/scale.c", &options, &kernel));
        assert_ok(FIND(library, hl_kernel_call)(kernel, args, 3, NULL));
        assert_true(y[3] == 9);
        FIND(library, hl_kernel_close)(kernel);
        dlclose(library);
        assert_int_equal(await_threads(before), before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(unloading_leaves_no_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
