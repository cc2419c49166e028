/* The `serial` and `threads` routes. */
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/code.h"
#include "pool/cores.h"
#include "pool/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

typedef struct cpu_instance {
    hl_task task;
    int team;
    hl_cpu_code *code;
    size_t arena_bytes;
    int threads, max_cores; /* as in hl_options */
    int64_t deadline_ns;    /* 0 unless the code watches the clock */
    long long due;
    bool in_pool;
    char shape[32];

    /* `threads`: the last call, which stays in the workers' caches for as long as it does not change. */
    hl_value *values;
} cpu_instance;

static int count_tiles(const cpu_instance *self, const hl_value *values)
{
    if (!self->code->program->parallel)
        return 1;
    const int cores = hl_cores_allowed(self->max_cores);
    return MIN(hl_program_tiles(self->code->program, values, self->threads, cores), HL_MAX_TEAM);
}

static hl_status fit_arena(cpu_instance *self, const hl_value *values)
{
    const ir_expr *size = self->code->generated->arena_bytes;
    int64_t bytes;
    if (!size)
        return HL_OK;
    if (!ir_evaluate(size, values, self->task.tiles, &bytes))
        return hl_fail(HL_ERROR_ARGUMENT, "the size of %s's local arrays overflows", self->code->program->unit->name);
    if (bytes <= (int64_t)self->arena_bytes)
        return HL_OK;
    HL_TRY(hl_program_check_arena(self->code->program, bytes));
    char *larger = hl_memory_alloc((size_t)bytes);
    if (!larger)
        return hl_fail(HL_ERROR_MEMORY, "%s of local arrays", hl_last_error());
    free(self->task.arena);
    self->task.arena = larger;
    self->arena_bytes = (size_t)bytes;
    return HL_OK;
}

static hl_status fit_team(cpu_instance *self, const hl_value *values)
{
    const int tiles = count_tiles(self, values);
    const int processors = tiles == 1 ? 1 : hl_cores_get()->processors;
    self->task.tiles = tiles;
    self->team = 0;
    HL_TRY(fit_arena(self, values));
    self->team = tiles < processors ? tiles : processors;
    return HL_OK;
}

static void release(void *instance)
{
    cpu_instance *self = instance;
    if (self->in_pool)
        hl_pool_leave();
    if (self->code)
        hl_cpu_code_release(self->code);
    free(self->task.arena);
    free(self->values);
    free(self);
}

static hl_status set_up_threads(cpu_instance *self, const hl_job *job)
{
    self->threads = job->threads;
    self->max_cores = job->max_cores;
    self->task.values = self->values = hl_memory_zeroed((size_t)job->program->slot_count * sizeof(hl_value));
    if (!self->values)
        return HL_ERROR_MEMORY;
    HL_TRY(fit_team(self, job->largest));
    hl_pool_join(self->team);
    self->in_pool = true;
    HL_TRY(fit_team(self, job->sample));
    for (int slot = 0; slot < job->program->slot_count; slot++)
        self->values[slot] = job->sample[slot];
    return HL_OK;
}

static hl_status set_up(cpu_instance *self, const hl_job *job, hl_machine machine)
{
    HL_TRY(hl_cpu_code_get(job, machine, &self->code));
    self->task = (hl_task){.body = (void (*)(hl_member *))self->code->library.entry, .due = &self->due, .tiles = 1};
    self->deadline_ns = self->code->generated->watches_clock ? job->deadline_ns : 0;
    self->team = 1;
    HL_TRY(machine == HL_ONE_CORE ? fit_arena(self, job->largest) : set_up_threads(self, job));
    snprintf(self->shape, sizeof self->shape, "%d thread%s", self->team, self->team == 1 ? "" : "s");
    return HL_OK;
}

static hl_status prepare(const hl_job *job, hl_machine machine, void **instance)
{
    cpu_instance *self = hl_memory_zeroed(sizeof *self);
    if (!self)
        return HL_ERROR_MEMORY;
    const hl_status status = set_up(self, job, machine);
    if (status == HL_OK)
        *instance = self;
    else
        release(self);
    return status;
}

static hl_status prepare_serial(const hl_job *job, void **instance)
{
    return prepare(job, HL_ONE_CORE, instance);
}

static hl_status prepare_threads(const hl_job *job, void **instance)
{
    return prepare(job, HL_MANY_CORES, instance);
}

static const char *shape(const void *instance)
{
    return ((const cpu_instance *)instance)->shape;
}

static void start_clock(cpu_instance *self)
{
    if (__builtin_expect(self->deadline_ns != 0, 0))
        self->due = hl_now_ns() + self->deadline_ns;
}

static hl_status outcome(const cpu_instance *self, int fault)
{
    return fault ? hl_code_fail(self->code->generated, (uint64_t)fault) : HL_OK;
}

static hl_status call_serial(void *instance, const hl_value *values)
{
    cpu_instance *self = instance;
    if (self->code->generated->arena_bytes)
        HL_TRY(fit_arena(self, values));
    self->task.values = values;
    start_clock(self);
    return outcome(self, hl_task_run_alone(&self->task));
}

static hl_status call_threads(void *instance, const hl_value *values)
{
    cpu_instance *self = instance;
    const hl_program *program = self->code->program;
    bool resized = self->team == 0;
    for (int slot = 0; slot < program->slot_count; slot++) {
        hl_value *kept = &self->values[slot];
        if (kept->bits != values[slot].bits || kept->bytes != values[slot].bytes) {
            resized |= kept->bytes != values[slot].bytes || !program->slots[slot].in_memory;
            *kept = values[slot];
        }
    }
    if (resized)
        HL_TRY(fit_team(self, values));
    start_clock(self);
    return outcome(self, hl_pool_run(&self->task, hl_pool_room(self->team)));
}

static void rest(void *instance)
{
    (void)instance;
    hl_pool_rest();
}

const hl_route_row hl_serial_route = {
    .name = "serial", .prepare = prepare_serial, .release = release, .shape = shape, .call = call_serial};

const hl_route_row hl_threads_route = {.name = "threads",
                                       .prepare = prepare_threads,
                                       .release = release,
                                       .shape = shape,
                                       .call = call_threads,
                                       .rest = rest};
