#include "api/trial.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cpu/original.h"
#include "cuda/pinned.h"
#include "route/binding.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MEDIAN_RUNS = 201,
    MAX_RUNS = 2001,
    MIN_RUNS = 5,
    RUNS_TO_GIVE_UP = 3,
    TAIL_BUDGETS = 5,
    BUDGET_NS = 10000000, /* for one route, back to back */
    PACED_BUDGET_NS = 50000000,
    LIMIT_NS = 250000000,      /* after which fewer than MIN_RUNS will do */
    LONGEST_GAP_NS = 20000000, /* by then everything that sleeps has gone to sleep */
    SHORTEST_SLEEP_NS = 100000,
    PINNED_BYTES = 1 << 20, /* from here pinning matters, and a copy has its pages to itself */
    CACHED_BYTES = 4 << 20  /* which core last had an array matters up to about this size */
};

typedef struct copy {
    hl_binding *memory; /* NULL where the original will do */
    bool is_state;
    bool refresh; /* before every run */
    bool pinned;  /* as the original is */
} copy;

struct hl_trial {
    const hl_kernel *kernel;
    int slot_count;
    hl_value *values;
    copy copies[];
};

void hl_trial_free(hl_trial *trial)
{
    if (!trial)
        return;
    for (int slot = 0; slot < trial->slot_count; slot++) {
        if (trial->copies[slot].pinned)
            hl_buffer_unregister(trial->copies[slot].memory->data);
        hl_binding_release(trial->copies[slot].memory);
    }
    free(trial->values);
    free(trial);
}

/* The caller may never repeat a call, so only checks and loops that must end make it safe to. */
static bool state_may_run_on(const hl_kernel *kernel, const hl_program *program)
{
    return program && program->checked && !hl_program_effort(program, kernel->values).may_not_end;
}

static hl_status copy_slot(hl_trial *trial, const hl_variant *variant, int slot)
{
    const hl_kernel *kernel = trial->kernel;
    const hl_value *original = &kernel->values[slot];
    const uint64_t bytes = trial->values[slot].bytes;
    const hl_direction direction = hl_variant_direction(kernel, variant, slot);
    const hl_binding *binding = slot < kernel->param_count ? kernel->operands[slot].binding : NULL;
    /* The original file can cast const away. */
    const bool written = hl_writes(direction) || !variant->program, cached = bytes <= CACHED_BYTES;
    copy *c = &trial->copies[slot];
    if (binding && written) {
        *c = (copy){.is_state = true, .refresh = hl_writes(direction) && !state_may_run_on(kernel, variant->program)};
        HL_TRY(hl_binding_create(binding->data, binding->bytes, &c->memory));
        trial->values[slot].data = c->memory->data;
    } else if (!binding && (written || cached || bytes > original->bytes)) {
        /* A real caller has just written its inputs, and will read its results. */
        c->refresh = direction == HL_INOUT || cached;
        const size_t skew = original->bits % HL_LINE;
        HL_TRY(hl_binding_create(NULL, skew + bytes, &c->memory));
        trial->values[slot].data = (char *)c->memory->data + skew;
        c->pinned = bytes >= PINNED_BYTES && hl_pinned_find(original->data, original->bytes) &&
                    hl_buffer_register(c->memory->data, skew + bytes) == HL_OK;
    }
    return HL_OK;
}

/* The original file is given no lengths and no groups, so copies could be too short or come apart. */
static bool can_be_copied(const hl_kernel *kernel, const hl_variant *variant)
{
    for (int i = 0; !variant->program && i < kernel->unbound_array_count; i++)
        for (int j = 0; j < i; j++) {
            const hl_value *a = &kernel->values[kernel->arrays[i]], *b = &kernel->values[kernel->arrays[j]];
            if (a->data && hl_arrays_touch(a, b))
                return false;
        }
    return true;
}

hl_trial *hl_trial_create(const hl_kernel *kernel, const hl_variant *variant, const hl_value *values)
{
    const int count = variant->program ? variant->program->slot_count : kernel->param_count;
    hl_trial *trial =
        can_be_copied(kernel, variant) ? hl_memory_zeroed(sizeof *trial + (size_t)count * sizeof(copy)) : NULL;
    if (!trial)
        return NULL;
    trial->kernel = kernel;
    trial->slot_count = count;
    trial->values = hl_memory_alloc((size_t)count * sizeof *trial->values);
    bool complete = trial->values != NULL;
    for (int slot = 0; complete && slot < count; slot++) {
        trial->values[slot] = values[slot];
        if (hl_variant_has_memory(kernel, variant, slot) && kernel->values[slot].data)
            complete = copy_slot(trial, variant, slot) == HL_OK;
    }
    if (complete)
        return trial;
    hl_trial_free(trial);
    return NULL;
}

static void fill_with_repeats(const hl_value *to, const hl_value *from)
{
    memcpy(to->data, from->data, MIN(to->bytes, from->bytes));
    for (uint64_t done = from->bytes; done > 0 && done < to->bytes; done *= 2)
        memcpy((char *)to->data + done, to->data, MIN(done, to->bytes - done));
}

static hl_status refresh(hl_trial *trial, const hl_runner *runner, bool everything)
{
    for (int slot = 0; slot < trial->slot_count; slot++) {
        const copy *c = &trial->copies[slot];
        if (!c->memory || !(c->refresh || everything))
            continue;
        fill_with_repeats(&trial->values[slot], &trial->kernel->values[slot]);
        if (c->is_state && runner->row->rebind)
            HL_TRY(runner->row->rebind(runner->instance, slot, c->memory));
    }
    return HL_OK;
}

static hl_status return_state(const hl_trial *trial, const hl_runner *runner)
{
    for (int slot = 0; runner->row->rebind && slot < trial->slot_count; slot++)
        if (trial->copies[slot].is_state)
            HL_TRY(runner->row->rebind(runner->instance, slot, trial->kernel->operands[slot].binding));
    return HL_OK;
}

static void wait_until(int64_t time)
{
    const int64_t gap = time - hl_now_ns();
    if (gap >= SHORTEST_SLEEP_NS)
        nanosleep(&(struct timespec){.tv_nsec = gap}, NULL);
    while (hl_now_ns() < time)
        continue;
}

static int compare_times(const void *a, const void *b)
{
    const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static hl_status repeat(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, int64_t times[MAX_RUNS],
                        int *count)
{
    const double rate = goal.rate_hz;
    const int64_t period = rate == 0 ? 0 : rate < 1e9 / LONGEST_GAP_NS ? LONGEST_GAP_NS : (int64_t)(1e9 / rate);
    const int64_t budget = (period ? PACED_BUDGET_NS : BUDGET_NS) * (goal.tail ? TAIL_BUDGETS : 1);
    const int most = goal.tail ? MAX_RUNS : MEDIAN_RUNS;
    HL_TRY(refresh(trial, runner, true));
    const int64_t began = hl_now_ns();
    int64_t least = INT64_MAX;
    for (int64_t start = began - period, spent = 0; *count < most && spent < (*count < MIN_RUNS ? LIMIT_NS : budget);) {
        wait_until(start + period);
        HL_TRY(refresh(trial, runner, false));
        start = hl_now_ns();
        const hl_status status = runner->row->call(runner->instance, trial->values);
        const int64_t end = hl_now_ns();
        /* It would have taken at least this long, so any route that meets the deadline wins. */
        if (status == HL_ERROR_DEADLINE) {
            times[(*count)++] = end - start;
            break;
        }
        HL_TRY(status);
        /* Nothing checks where its globals would lead a second run. */
        if (*count == 0 && runner->row == &hl_original_route && hl_original_has_state(runner->instance))
            break;
        times[(*count)++] = end - start;
        least = MIN(least, end - start);
        spent = end - began;
        if (*count >= RUNS_TO_GIVE_UP && spent > BUDGET_NS / 4 && goal.give_up_us > 0 && least > goal.give_up_us * 1e3)
            break;
    }
    return HL_OK;
}

hl_status hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *us)
{
    int64_t times[MAX_RUNS];
    int count = 0;
    const hl_status status = repeat(trial, runner, goal, times, &count);
    if (status != HL_OK && status != HL_ERROR_CHECK)
        return status;
    /* The first run wakes the route and touches its memory, which no later call has to. */
    int64_t *kept = times + (count > 2);
    count -= count > 2;
    qsort(kept, (size_t)count, sizeof *kept, compare_times);
    const int rank = goal.tail ? (count - 1) * 99 / 100 : (count - 1) / 2;
    *us = count ? (double)(kept[rank] + 1) / 1e3 : 0;
    return return_state(trial, runner);
}
