#include "cpu/original.h"

#include "base/alarm.h"
#include "base/cc.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/memory.h"
#include "cpu/baseline.h"
#include "cpu/code.h"
#include "cpu/prelude/escape.h"
#include "cpu/spelling.h"
#include "pool/cores.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <ctype.h>
#include <dlfcn.h>
#include <fenv.h>
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

extern const char hl_cpu_escape_text[], hl_cpu_guard_text[], hl_cpu_solo_text[];

/* ---- Building ---- */

#define REFERENCE_FLAGS "-O2 -ffp-contract=off -fno-strict-aliasing"
#define GUARD_FLAGS             \
    "-fstack-clash-protection " \
    "-Wl,--wrap=exit,--wrap=_exit,--wrap=_Exit,--wrap=quick_exit,--wrap=abort,--wrap=__assert_fail"
#define PARALLEL_FLAGS "-fopenmp -Wl,--wrap=GOMP_parallel,--wrap=GOMP_atomic_start,--wrap=GOMP_atomic_end"
#define DEADLINE_FLAGS "-DHL_HAS_DEADLINE -fsanitize-coverage=trace-pc"

typedef struct writing {
    hl_heap heap;
    const hl_original *original;
    hl_cc_job job;
} writing;

static const char *spell_call(hl_heap *heap, const hl_unit *unit)
{
    hl_text text = {0};
    hl_text_add(heap, &text, "%s(", unit->name);
    for (int slot = 0; slot < unit->argument_count; slot++) {
        const hl_unit_param *param = &unit->params[slot];
        const bool by_value = param->in_memory && param->about.rank == 0;
        hl_text_add(heap, &text, "%s%s(%s%s)hl_words[%d].%s", slot ? ", " : "", by_value ? "*" : "",
                    hl_spell_type(param), by_value ? " *" : "", 2 * slot, hl_spell_member(param));
    }
    hl_text_add(heap, &text, ")");
    return text.at;
}

static void write_job(void *context)
{
    writing *w = context;
    hl_heap *heap = &w->heap;
    const hl_original *original = w->original;
    const hl_unit *unit = original->unit;

    const char *body = spell_call(heap, unit);
    if (unit->result >= 0)
        body = hl_heap_printf(heap,
                              "__auto_type hl_result = %s;\n"
                              "__builtin_memcpy(hl_words[%d].data, &hl_result, sizeof hl_result)",
                              body, 2 * unit->result);
    const char *speed = original->baseline    ? hl_baseline_flags(original->baseline)
                        : original->reference ? REFERENCE_FLAGS " -fwrapv"
                        : original->no_fma    ? HL_CPU_FLAGS("off") HL_ORIGINAL_FLAGS
                                              : HL_CPU_FLAGS("fast") HL_ORIGINAL_FLAGS;
    const bool traced = original->baseline == HL_BASELINE_TRACED && original->parallel;
    const char *text = original->baseline ? hl_baseline_text(heap, original->text) : original->text;
    w->job = (hl_cc_job){
        .flags = hl_heap_printf(heap, "%s " GUARD_FLAGS " %s %s", speed, original->parallel ? PARALLEL_FLAGS : "",
                                original->deadline_ns ? DEADLINE_FLAGS : ""),
        .text = hl_heap_printf(
            heap, "%s\n# 1 \"<the call>\"\n" HL_WORD_TEXT "void hl_call_function(const hl_word *hl_words)\n{\n%s;\n}\n",
            original->parallel || original->reference ? text : hl_without_team_directives(heap, text), body),
        .preprocessed = true,
        .support = hl_heap_printf(heap, "%s%s%s%s", hl_cpu_escape_text, traced ? hl_baseline_tracer(heap) : "",
                                  hl_cpu_guard_text, original->parallel ? "" : hl_cpu_solo_text),
        .inputs = original->inputs,
        .shelf = original->shelf};
}

hl_status hl_original_build(const hl_original *original, hl_blob *image)
{
    writing w = {.original = original};
    hl_status status = hl_heap_run(&w.heap, write_job, &w);
    if (status == HL_OK)
        status = hl_cc_build(&w.job, image);
    hl_heap_free(&w.heap);
    return status;
}

/* ---- Globals ---- */

typedef struct original_instance {
    hl_guarded_call call;
    hl_guarded_entry entry;
    hl_library library;
    bool parallel, called;
    int64_t deadline_ns;
    hl_alarm alarm;
    uint64_t initial_globals;
    hl_baseline_team team; /* zeros unless it is a baseline with OpenMP */
} original_instance;

typedef struct survey {
    const char *library;
    bool with_zeroed; /* whether to look at the globals that start as zeros */
    uint64_t hash;
} survey;

static int survey_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    survey *s = context;
    if (strcmp(library->dlpi_name, s->library) != 0)
        return 0;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        const char *start = (const char *)(library->dlpi_addr + segment->p_vaddr);
        s->hash = XXH3_64bits_withSeed(start, segment->p_filesz, s->hash);
        for (size_t at = segment->p_filesz; s->with_zeroed && at < segment->p_memsz; at++)
            if (start[at]) {
                s->hash++;
                break;
            }
    }
    return 1;
}

static uint64_t hash_globals(const original_instance *self, bool with_zeroed)
{
    Dl_info about;
    if (!dladdr(self->library.entry, &about))
        return 0;
    survey s = {.library = about.dli_fname, .with_zeroed = with_zeroed};
    hl_forks_hold();
    dl_iterate_phdr(survey_library, &s);
    hl_forks_release();
    return s.hash;
}

bool hl_original_has_state(const void *instance)
{
    const original_instance *self = instance;
    return self->called && hash_globals(self, true) != self->initial_globals;
}

/* ---- Loading and calling ---- */

enum { GUARD_BYTES = 1 << 20, LEAST_STACK_BYTES = 16 << 20 };
#define STACK_BYTES ((size_t)8 << 30)

/* Whether the code imports any part of OpenMP's runtime that makes one thread wait for another. */
static bool teams_wait(const hl_blob *image)
{
    const char *end = (const char *)image->data + image->bytes;
    for (const char *at = image->data; (at = memmem(at, (size_t)(end - at), "GOMP_", 5)); at++)
        if (!isdigit((unsigned char)at[5]) && strcmp(at, "GOMP_parallel") != 0 && strncmp(at, "GOMP_atomic_", 12) != 0)
            return true;
    /* clang's regions go by way of the second, which prelude/guard.c does not stand in. */
    return memmem(image->data, image->bytes, "_lock", sizeof "_lock") ||
           memmem(image->data, image->bytes, "__kmpc_fork", strlen("__kmpc_fork"));
}

/* The one process in which OpenMP's runtime can have a team; 0 until that is known. */
static atomic_int openmp_generation;

static bool has_lost_openmp(void)
{
    return hl_generation > 1 && hl_generation != openmp_generation;
}

typedef struct load_order {
    const void *earlier, *later; /* base addresses */
    bool saw_earlier;
} load_order;

/* Objects are listed as they were loaded. */
static int follows_order(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    load_order *order = context;
    order->saw_earlier |= object->dlpi_addr == (uintptr_t)order->earlier;
    return order->saw_earlier && object->dlpi_addr == (uintptr_t)order->later;
}

static void adopt_openmp(const hl_library *library)
{
    Dl_info own, about;
    const void *function = dlsym(library->handle, "omp_get_level");
    if (!function || !dladdr(function, &about) || !dladdr(library->entry, &own) || about.dli_fbase == own.dli_fbase)
        return;
    /* A runtime that was there already may have started its threads before any fork. */
    const bool is_new = dl_iterate_phdr(follows_order, &(load_order){own.dli_fbase, about.dli_fbase});
    atomic_compare_exchange_strong(&openmp_generation, &(int){0}, is_new ? hl_generation : 1);

    /* Its idle threads outlive the call, and would crash if it were unloaded with our code. */
    void *runtime = dlopen(about.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    if (runtime)
        dlclose(runtime);
}

/* Loading can change the calling thread. Before gcc 13, code that was linked with -ffast-math turns off subnormals; and
 * under OMP_PROC_BIND, OpenMP's runtime ties the thread to one core. */
static hl_status load_library(const hl_blob *image, hl_library *library)
{
    fenv_t arithmetic;
    cpu_set_t before, after;
    fegetenv(&arithmetic);
    const bool knows_cores = sched_getaffinity(0, sizeof before, &before) == 0;
    hl_forks_hold();
    const hl_status status = hl_library_load(image, "hl_guarded_connect", library);
    if (status == HL_OK)
        adopt_openmp(library);
    hl_forks_release();
    if (knows_cores && sched_getaffinity(0, sizeof after, &after) == 0 && !CPU_EQUAL(&before, &after))
        sched_setaffinity(0, sizeof before, &before);
    fesetenv(&arithmetic);
    return status;
}

/* Only the pages that are used take memory. */
static hl_status reserve_stack(hl_guarded_call *call)
{
    for (size_t bytes = STACK_BYTES; bytes >= LEAST_STACK_BYTES; bytes /= 2) {
        void *stack =
            mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (stack != MAP_FAILED) {
            mprotect(stack, GUARD_BYTES, PROT_NONE);
            call->stack = stack;
            call->stack_bytes = bytes;
            return HL_OK;
        }
    }
    return hl_fail(HL_ERROR_MEMORY, "out of memory for the kernel's stack");
}

static void **thread_word(void)
{
    static _Thread_local void *word;
    return &word;
}

static void release(void *instance)
{
    original_instance *self = instance;
    hl_alarm_close(&self->alarm);
    hl_library_unload(&self->library);
    if (self->call.stack)
        munmap(self->call.stack, self->call.stack_bytes);
    free(self);
}

hl_status hl_original_load(const hl_original *original, const hl_blob *image, int threads, void **instance)
{
    const bool parallel = original->parallel, waits = parallel && teams_wait(image);
    if (waits && original->deadline_ns)
        return hl_fail(
            HL_ERROR_ROUTE,
            "%s runs from the original file, whose threads wait for each other and so cannot stop at a deadline",
            original->unit->name);
    original_instance *self = hl_memory_zeroed(sizeof *self);
    if (!self)
        return HL_ERROR_MEMORY;
    hl_status status = reserve_stack(&self->call);
    if (status == HL_OK && original->deadline_ns)
        status = hl_alarm_open(&self->alarm);
    if (status == HL_OK)
        status = load_library(image, &self->library);
    if (status != HL_OK) {
        release(self);
        return status;
    }
    self->entry = ((__typeof__(hl_guarded_connect) *)self->library.entry)(thread_word, &self->call);
    self->parallel = parallel;
    self->deadline_ns = original->deadline_ns;
    self->call.teams_wait = waits;
    if (parallel && threads)
        self->call.threads = threads < hl_cores_get()->processors ? threads : hl_cores_get()->processors;
    if (original->baseline && parallel)
        self->team = hl_baseline_team_find(&self->library, self->call.threads);
    self->initial_globals = hash_globals(self, false);
    *instance = self;
    return HL_OK;
}

static const char *shape(const void *instance)
{
    return ((const original_instance *)instance)->parallel ? "the original file, with OpenMP"
                                                           : "the original file, on 1 thread";
}

static hl_status call(void *instance, const hl_value *values)
{
    original_instance *self = instance;
    self->called = true;
    self->call.values = values;
    self->call.stopped = 0;
    self->call.is_forked = has_lost_openmp();
    if (self->team.fork && !self->call.is_forked)
        hl_baseline_team_ready(&self->team);
    if (self->deadline_ns)
        HL_TRY(hl_alarm_set(&self->alarm, self->deadline_ns, &self->call.late));
    self->entry(&self->call);
    if (self->deadline_ns)
        hl_alarm_stop(&self->alarm);
    if (!self->call.stopped)
        return HL_OK;
    return hl_fail(self->call.stopped == HL_RAN_LATE ? HL_ERROR_DEADLINE : HL_ERROR_CHECK, "%s", self->call.message);
}

static void rest(void *instance)
{
    if (!has_lost_openmp())
        hl_baseline_team_rest(&((original_instance *)instance)->team);
}

hl_team_time hl_original_team_time(const void *instance)
{
    return hl_baseline_team_time(&((const original_instance *)instance)->team);
}

const hl_route_row hl_original_route = {
    .name = "original", .release = release, .shape = shape, .call = call, .rest = rest};
