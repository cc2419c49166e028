/* Bundles through the library, and those that another release or machine might have written. */
#include "base/archive.h"
#include "hotloop.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char source[] = "float dot(int n, const float w[n], const float x[n], float gain)\n"
                             "{ float sum = 0; for (int i = 0; i < n; i++) sum += w[i] * x[i]; return gain * sum; }";
static const float values[] = {1, 2, 3};

typedef hl_status dot_entry(hl_kernel *, const float *, float, float *);

static hl_blob built;

static void expect(hl_status status, hl_status wanted, const char *cause)
{
    if (status != wanted || (cause && !strstr(hl_last_error(), cause)))
        fail_msg("status %d: %s", status, hl_last_error());
}

static void expect_ok(hl_status status)
{
    expect(status, HL_OK, NULL);
}

static int build(void **state)
{
    (void)state;
    hl_kernel *kernel;
    const hl_arg sample[] = {hl_array(HL_F32, values, 3), hl_real(1)};
    expect_ok(hl_kernel_open_source("dot.c", source, NULL, &kernel));
    expect_ok(hl_kernel_bind(kernel, "n", hl_int(3)));
    expect_ok(hl_kernel_bind(kernel, "w", sample[0]));
    expect_ok(hl_kernel_build(kernel, sample, 2, &(hl_targets){.cpus = (const char *[]){"native", NULL}}, &built.data,
                              &built.bytes));
    hl_kernel_close(kernel);
    return 0;
}

static int free_built(void **state)
{
    (void)state;
    free(built.data);
    return 0;
}

static int hide_compiler(void **state)
{
    (void)state;
    return setenv("CC", "/nowhere/cc", 1);
}

/* Opens the bundle, and checks its answer through the typed entry. */
static hl_status run(const hl_blob *bundle, const hl_options *options)
{
    hl_kernel *kernel;
    hl_entry entry = NULL;
    float result = 0;
    hl_status status = hl_kernel_open_bundle("dot.hotloop", bundle->data, bundle->bytes, options, &kernel);
    if (status == HL_OK)
        status = hl_kernel_prepare(kernel, (hl_arg[]){hl_array(HL_F32, values, 3), hl_real(1)}, 2, NULL);
    if (status == HL_OK) {
        expect(hl_kernel_entry_as(kernel, "dot(f64 x[], f32 gain) f32", &entry), HL_ERROR_USAGE, "the header is for");
        expect_ok(hl_kernel_entry_as(kernel, "dot(f32 x[], f32 gain) f32", &entry));
        expect_ok(((dot_entry *)entry)(kernel, values, 2, &result));
        assert_true(result == 28);
    }
    hl_kernel_close(kernel);
    return status;
}

/* The bundle with one member of its manifest, or else of its first processor, replaced. */
static hl_blob edited(const char *key, json_t *value)
{
    hl_archive archive = {0};
    hl_blob file;
    expect_ok(hl_archive_read("built", built.data, built.bytes, &archive));
    json_t *cpu = json_array_get(json_object_get(json_object_get(archive.manifest, "code"), "cpus"), 0);
    json_object_set_new(json_object_get(cpu, key) ? cpu : archive.manifest, key, value);
    expect_ok(hl_archive_write(&archive, &file));
    hl_archive_free(&archive);
    return file;
}

static void refuse_edited(const char *key, json_t *value, const char *cause)
{
    const hl_blob file = edited(key, value);
    expect(run(&file, NULL), HL_ERROR_SOURCE, cause);
    free(file.data);
}

static void runs_with_no_compiler(void **state)
{
    (void)state;
    expect_ok(run(&built, NULL));
    expect_ok(run(&built, &(hl_options){.route = HL_ROUTE_THREADS, .deadline_seconds = 60}));
    expect(run(&built, &(hl_options){.recompile = true}), HL_ERROR_SYSTEM, "install a C compiler");
}

static void other_hardware_is_refused_by_name(void **state)
{
    (void)state;
    refuse_edited("machine", json_string("riscv64"), "built for riscv64");
    refuse_edited("features", json_pack("[s]", "avx9000"), "native needs avx9000");
}

static void damage_is_refused(void **state)
{
    (void)state;
    for (size_t at = 0; at < built.bytes; at += 1 + at / 8) {
        expect(run(&(hl_blob){built.data, at}, NULL), HL_ERROR_SOURCE, "dot.hotloop is");
        ((char *)built.data)[at] ^= 1;
        expect(run(&built, NULL), HL_ERROR_SOURCE, "dot.hotloop is");
        ((char *)built.data)[at] ^= 1;
    }
    refuse_edited("source", json_integer(99), "damaged");
    refuse_edited("bound", json_pack("[{s:s, s:s, s:[i], s:i}]", "name", "w", "type", "f32", "shape", 4, "data", 1),
                  "damaged");
}

/* To a release that generates other text, it is as if there were no items. */
static void code_of_another_release_is_compiled_again(void **state)
{
    const hl_blob stale = edited("items", json_object());
    expect(run(&stale, NULL), HL_ERROR_SYSTEM, "give it to `hotloop build`");

    unsetenv("CC");
    expect_ok(run(&stale, NULL));
    hl_kernel *kernel;
    hl_blob fresh;
    expect_ok(hl_kernel_open_bundle(NULL, stale.data, stale.bytes, NULL, &kernel));
    expect_ok(hl_kernel_build(kernel, NULL, 0, NULL, &fresh.data, &fresh.bytes));
    hl_kernel_close(kernel);

    hide_compiler(state);
    expect_ok(run(&fresh, NULL));
    free(stale.data);
    free(fresh.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(runs_with_no_compiler, hide_compiler),
        cmocka_unit_test_setup(other_hardware_is_refused_by_name, hide_compiler),
        cmocka_unit_test_setup(damage_is_refused, hide_compiler),
        cmocka_unit_test_setup(code_of_another_release_is_compiled_again, hide_compiler),
    };
    return cmocka_run_group_tests(tests, build, free_built);
}
