#include "opencl/compile.h"

#include "base/cache.h"
#include "opencl/prelude/report.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

extern const char hl_opencl_report_text[], hl_opencl_member_text[], hl_opencl_step_text[];

/* ---- The grid ---- */

/* Groups are small, since an inner loop can only be shared by a whole one, and many, since they need not all fit. */
enum { GROUP_THREADS = 128, LONE_GROUP_THREADS = 256, GROUPS_A_UNIT = 8, MOST_GROUPS = 1 << 16 };

static hl_status force_grid(const hl_opencl_device *device, const char *grid, hl_target *target)
{
    char *end;
    const unsigned long blocks = strtoul(grid, &end, 10), threads = *end == 'x' ? strtoul(end + 1, &end, 10) : 0;
    /* PoCL 3.1 miscompiles barriers under conditions in loops, which a group of one thread does not have. */
    const size_t most = device->about.is_gpu ? MIN(device->most_threads, LONE_GROUP_THREADS) : 1;
    if (*end || !blocks || blocks > MOST_GROUPS || !threads || threads > most || !powerof2(threads))
        return hl_fail(HL_ERROR_USAGE,
                       "HOTLOOP_OPENCL_GRID is '%s', and not GROUPSxTHREADS with up to %d groups and a power of two up "
                       "to %zu threads",
                       grid, MOST_GROUPS, most);
    target->blocks = (int)blocks;
    target->threads = (int)threads;
    return HL_OK;
}

hl_status hl_opencl_target(const hl_opencl_device *device, const hl_program *program, const hl_value *sample,
                           hl_target *target)
{
    const int units = MAX(device->units, 1), most = 1 << ilogb((double)MAX(device->most_threads, 1));
    /* A power of two divides most loops evenly. On a CPU a group runs on one core, and gains nothing from threads. */
    *target = device->about.is_gpu ? hl_program_opencl_target(program, sample, 1 << ilogb(units * GROUPS_A_UNIT),
                                                              MIN(GROUP_THREADS, most), MIN(LONE_GROUP_THREADS, most))
                                   : hl_program_opencl_target(program, sample, units, 1, 1);
    const char *grid = getenv("HOTLOOP_OPENCL_GRID");
    if (grid && *grid)
        HL_TRY(force_grid(device, grid, target));
    *target = hl_program_limit_opencl(program, *target);
    return HL_OK;
}

/* ---- What it needs ---- */

static hl_status check_features(const hl_opencl_device *device, const hl_code *code)
{
    static const char *const names[HL_FEATURE_COUNT] = {[HL_DOUBLE] = "double precision",
                                                        [HL_SUBNORMALS] = "subnormal floats",
                                                        [HL_ROUNDED_DIVISION] =
                                                            "correctly rounded division and square roots of floats",
                                                        [HL_WIDE_ATOMICS] = "64-bit atomics",
                                                        [HL_BESSEL] = "Bessel functions"};
    for (int feature = 0; feature < HL_FEATURE_COUNT; feature++) {
        const ir_place place = code->needs[feature];
        if (place.file && !device->has[feature])
            return hl_fail(HL_ERROR_ROUTE, "%s:%d: needs %s, which %s lacks", place.file, place.line, names[feature],
                           device->about.name);
    }
    return HL_OK;
}

static bool is_passed(const hl_slot *slot, hl_slot_use use, hl_passing passing)
{
    if (passing == HL_AS_SIZE)
        return use.bytes;
    return use.value && passing == (!slot->in_memory             ? HL_AS_NUMBER
                                    : hl_writes(slot->direction) ? HL_AS_OUTPUT
                                                                 : HL_AS_INPUT);
}

static hl_status list_parameters(const hl_opencl_device *device, const hl_program *program, hl_built *built)
{
    size_t words = HL_ARG_SLOTS;
    for (hl_passing passing = 0; passing < HL_PASSINGS; passing++)
        for (int slot = 0; slot < program->slot_count; slot++)
            if (is_passed(&program->slots[slot], built->code->uses[slot], passing)) {
                built->parameters[built->parameter_count++] = (hl_parameter){slot, passing};
                words += passing >= HL_AS_INPUT ? 2 : 1;
            }
    if (words * sizeof(uint64_t) > device->most_parameter_bytes)
        return hl_fail(HL_ERROR_ROUTE, "the arguments and globals of %s take %zu bytes to pass, and %s has %zu",
                       program->unit->name, words * sizeof(uint64_t), device->about.name, device->most_parameter_bytes);
    return HL_OK;
}

/* ---- Building ---- */

typedef struct compilation {
    const hl_opencl_device *device;
    const char *function;
    hl_built *built;
    bool no_fma;
    const char *options;
    hl_heap heap;
    hl_text source;
    cl_program program;
} compilation;

#define ADD(c, ...) hl_text_add(&(c)->heap, &(c)->source, __VA_ARGS__)

static void compose(void *context)
{
    static const char *const lists[HL_PASSINGS] = {"HL_NUMBERS", "HL_SIZES", "HL_INPUTS", "HL_OUTPUTS"};
    compilation *c = context;
    const hl_built *built = c->built;
    const hl_code *code = built->code;
    const struct {
        const char *name;
        int value;
    } constants[] = {
        {"HL_BLOCKS", built->target.blocks},
        {"HL_THREADS", built->target.threads},
        {"HL_IN_STEPS", code->pauses > 0},
        {"HL_IS_STRAIGHT", code->is_straight},
        {"HL_KEEPS_ADDRESSES", code->keeps_addresses},
        {"HL_MAY_FAULT", code->fault_count > 0},
        {"HL_WATCHES_CLOCK", code->watches_clock},
        {"HL_SIGNALS", built->signals},
        {"HL_PTX", c->device->is_nvidia},
        {"HL_NO_FMA", c->no_fma},
        {"HL_USES_DOUBLE", code->needs[HL_DOUBLE].file != NULL},
        {"HL_USES_WIDE_ATOMICS", code->needs[HL_WIDE_ATOMICS].file != NULL},
        {"HL_ILOGB_OF_ZERO", FP_ILOGB0},
        {"HL_ILOGB_OF_NAN", FP_ILOGBNAN},
    };
    for (size_t i = 0; i < HL_COUNT(constants); i++)
        ADD(c, "#define %s (%d)\n", constants[i].name, constants[i].value);
    for (hl_passing passing = 0; passing < HL_PASSINGS; passing++) {
        ADD(c, "#define %s(X)", lists[passing]);
        for (int i = 0; i < built->parameter_count; i++)
            if (built->parameters[i].passing == passing)
                ADD(c, " X(%d)", built->parameters[i].slot);
        ADD(c, "\n");
    }
    ADD(c, "%s\n%s\n%s\n%s", hl_opencl_report_text, hl_opencl_member_text, code->text, hl_opencl_step_text);
}

static hl_status build_program(const compilation *c)
{
    const int result = hl_cl.clBuildProgram(c->program, 1, &c->device->id, c->options, NULL, NULL);
    if (result == CL_SUCCESS)
        return HL_OK;
    size_t bytes = 0;
    hl_cl.clGetProgramBuildInfo(c->program, c->device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log)
        hl_cl.clGetProgramBuildInfo(c->program, c->device->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    hl_set_error("%s cannot compile %s (error %d): %s", c->device->about.name, c->function, result, log ? log : "");
    free(log);
    return HL_ERROR_ROUTE;
}

static hl_status build_from_source(compilation *c)
{
    int error;
    c->program = hl_cl.clCreateProgramWithSource(c->device->context, 1, (const char *[]){c->source.at}, NULL, &error);
    HL_TRY(hl_opencl_check(error, "compiling"));
    return build_program(c);
}

/* A driver need not give a binary. */
static void save(cl_program program, const char *const *key)
{
    hl_blob binary = {0};
    if (hl_cl.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof binary.bytes, &binary.bytes, NULL) ==
            CL_SUCCESS &&
        binary.bytes && (binary.data = malloc(binary.bytes)) &&
        hl_cl.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary.data, (void *)&binary.data, NULL) ==
            CL_SUCCESS)
        hl_cache_put(key, &binary);
    free(binary.data);
}

/* Nor need it take back one that it gave. */
static bool restore(compilation *c, const char *const *key)
{
    hl_blob binary;
    if (!hl_cache_find(key, &binary))
        return false;
    cl_program program =
        hl_cl.clCreateProgramWithBinary(c->device->context, 1, &c->device->id, &binary.bytes, &binary.data, NULL, NULL);
    if (program && hl_cl.clBuildProgram(program, 1, &c->device->id, c->options, NULL, NULL) == CL_SUCCESS)
        c->program = program;
    else if (program)
        hl_cl.clReleaseProgram(program);
    free(binary.data);
    return c->program;
}

static hl_status load(compilation *c)
{
    const char *const key[] = {c->device->about.name, c->device->versions, c->options, c->source.at, NULL};
    if (!restore(c, key)) {
        HL_TRY(build_from_source(c));
        save(c->program, key);
    }
    int error;
    c->built->kernel = hl_cl.clCreateKernel(c->program, "hl_step", &error);
    return hl_opencl_check(error, "loading the kernel");
}

static hl_status build(compilation *c, const hl_program *program)
{
    HL_TRY(hl_code_generate(program, &c->built->target, &c->built->code));
    c->built->signals = c->device->create_buffer_nv && c->built->target.blocks == 1 && !c->built->code->pauses;
    HL_TRY(check_features(c->device, c->built->code));
    HL_TRY(list_parameters(c->device, program, c->built));
    HL_TRY(hl_heap_run(&c->heap, compose, c));
    return load(c);
}

hl_status hl_opencl_build(const hl_opencl_device *device, const hl_program *program, const hl_target *target,
                          bool no_fma, hl_built **built)
{
    hl_built *made = calloc(1, sizeof *made + 2 * (size_t)program->slot_count * sizeof *made->parameters);
    if (!made)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while compiling");
    made->target = *target;
    compilation c = {device, program->unit->name, made, no_fma,
                     device->has[HL_ROUNDED_DIVISION] ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                                      : "-cl-std=CL1.2 -w"};
    const hl_status status = build(&c, program);
    hl_heap_free(&c.heap);
    if (c.program)
        hl_cl.clReleaseProgram(c.program);
    if (status == HL_OK)
        *built = made;
    else
        hl_built_free(made);
    return status;
}

void hl_built_free(hl_built *built)
{
    if (!built)
        return;
    if (built->kernel)
        hl_cl.clReleaseKernel(built->kernel);
    hl_code_free(built->code);
    free(built);
}
