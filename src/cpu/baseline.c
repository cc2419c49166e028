#include "cpu/baseline.h"

#include "pool/cores.h"

#include <ctype.h>
#include <dlfcn.h>
#include <string.h>

extern const char hl_cpu_tally_text[], hl_cpu_tracer_text[];

/* ---- Building ---- */

static const char directive[] = "\n#pragma omp ";

const char *hl_baseline_flags(hl_baseline baseline)
{
    if (baseline == HL_BASELINE_TRACED)
        return HL_BASELINE_FLAGS
            " -Wl,--wrap=GOMP_barrier,--wrap=GOMP_loop_end,--wrap=GOMP_sections_end,--wrap=GOMP_parallel_sections"
            ",--wrap=GOMP_parallel_loop_dynamic,--wrap=GOMP_parallel_loop_nonmonotonic_dynamic"
            ",--wrap=GOMP_parallel_loop_guided,--wrap=GOMP_parallel_loop_nonmonotonic_guided"
            ",--wrap=GOMP_parallel_loop_runtime,--wrap=GOMP_parallel_loop_nonmonotonic_runtime"
            ",--wrap=GOMP_parallel_loop_maybe_nonmonotonic_runtime";
    return baseline == HL_BASELINE_FAST_MATH ? HL_BASELINE_FLAGS " -ffast-math" : HL_BASELINE_FLAGS;
}

const char *hl_baseline_tracer(hl_heap *heap)
{
    return hl_heap_printf(heap, "%s%s", hl_cpu_tally_text, hl_cpu_tracer_text);
}

/* Whether the word at `at` is among `words`, which has a space on each side of every one. */
static bool is_among(const char *at, const char *words)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    for (const char *word = words; length && (word = strchr(word, ' ')) && *++word;)
        if (strncmp(word, at, length) == 0 && word[length] == ' ')
            return true;
    return false;
}

/* Past one word of a directive, and its parentheses if it has any. */
static const char *clause_end(const char *at, const char *end)
{
    at += strcspn(at, " \t,(\n");
    const char *open = at + strspn(at, " \t");
    if (*open != '(')
        return at;
    int depth = 0;
    for (at = open; at < end && (depth += (*at == '(') - (*at == ')')) > 0;)
        at++;
    return at < end ? at + 1 : end;
}

/* What a `teams` directive without a loop leaves to the loops inside it, which now make the threads. */
typedef struct teams {
    bool is_open;
    const char *clauses;
} teams;

static void rewrite_directive(hl_heap *heap, hl_text *out, const char *at, const char *end, teams *around)
{
    const bool is_inner = is_among(at, " distribute loop ");
    const char *kept = "";
    bool shares = false, forks = false, has_teams = false, has_simd = false;
    while ((at += strspn(at, " \t,")) < end) {
        const char *next = clause_end(at, end);
        shares |= is_among(at, " distribute for loop ");
        forks |= is_among(at, " parallel ");
        has_teams |= is_among(at, " teams ");
        has_simd |= is_among(at, " simd ");
        if (is_among(at, " reduction collapse private firstprivate lastprivate schedule ordered safelen linear "))
            kept = hl_heap_printf(heap, "%s %.*s", kept, (int)(next - at), at);
        at = next;
    }
    if (!is_inner)
        *around = has_teams && !shares ? (teams){true, kept} : (teams){false, ""};
    /* A variable may be named only once, so the loop's own reductions stand for those of the teams. */
    if (shares || forks || has_simd)
        hl_text_add(heap, out, "#pragma omp%s%s%s%s%s", shares || forks ? " parallel" : "", shares ? " for" : "",
                    has_simd ? " simd" : "", kept, strstr(kept, " reduction") ? "" : around->clauses);
}

const char *hl_baseline_text(hl_heap *heap, const char *text)
{
    hl_text out = {0};
    teams around = {false, ""};
    const char *copied = text;
    for (const char *line = text; (line = strstr(line, directive)); line++) {
        const char *words = line + strlen(directive), *end = words + strcspn(words, "\n");
        words += strspn(words, " \t");
        if (is_among(words, " target teams distribute ") || (around.is_open && is_among(words, " loop "))) {
            hl_text_add(heap, &out, "%.*s\n", (int)(line - copied), copied);
            rewrite_directive(heap, &out, words, end, &around);
            copied = end;
        } else if (is_among(words, " parallel ")) {
            around.is_open = false;
        }
    }
    hl_text_add(heap, &out, "%s", copied);
    return out.at;
}

const char *hl_without_team_directives(hl_heap *heap, const char *text)
{
    char *copy = hl_heap_printf(heap, "%s", text);
    for (char *line = copy; (line = strstr(line, directive)); line++) {
        const char *at = line + strlen(directive), *end = at + strcspn(at, "\n");
        while ((at += strspn(at, " \t,")) < end && !is_among(at, " simd loop scan declare begin end "))
            at = clause_end(at, end);
        if (at >= end)
            memset(line + 1, ' ', (size_t)(end - line - 1));
    }
    return copy;
}

/* ---- OpenMP's threads ---- */

hl_baseline_team hl_baseline_team_find(const hl_library *library, int threads)
{
    hl_baseline_team team = {.tally = dlsym(library->handle, "hl_team_tally"), .threads = threads};
    *(void **)&team.fork = dlsym(library->handle, "GOMP_parallel");
    *(void **)&team.thread_number = dlsym(library->handle, "omp_get_thread_num");
    *(void **)&team.pause = dlsym(library->handle, "omp_pause_resource_all");
    return team;
}

static void go_home(void *context)
{
    const hl_baseline_team *team = context;
    const int thread = team->thread_number();
    const int home = thread ? hl_cores_home(hl_cores_get(), thread, team->threads, team->caller) : -1;
    if (home >= 0)
        hl_cores_move_to(home);
}

void hl_baseline_team_ready(hl_baseline_team *team)
{
    /* OMP_PROC_BIND would pin the caller for good, so the team is placed as the pool's workers are. */
    if (!team->awake && team->threads > 1) {
        team->caller = sched_getcpu();
        team->fork(go_home, team, (unsigned)team->threads, 0);
    }
    team->awake = true;
    if (team->tally)
        *team->tally = (hl_tally){0};
}

void hl_baseline_team_rest(hl_baseline_team *team)
{
    enum { OMP_PAUSE_SOFT = 1 };
    if (team->awake && team->pause)
        team->pause(OMP_PAUSE_SOFT);
    team->awake = false;
}

hl_team_time hl_baseline_team_time(const hl_baseline_team *team)
{
    const hl_tally *tally = team->tally;
    if (!tally)
        return (hl_team_time){0};
    const int threads = team->threads ? team->threads : hl_cores_get()->processors;
    return (hl_team_time){tally->regions, tally->inside_ns / 1e3, tally->busiest_ns / 1e3,
                          tally->busy_ns / 1e3 / threads};
}
