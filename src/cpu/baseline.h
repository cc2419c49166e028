/* What the fair CPU baseline adds to running the original file. */
#ifndef HL_CPU_BASELINE_H
#define HL_CPU_BASELINE_H

#include "base/heap.h"
#include "base/library.h"
#include "cpu/prelude/tally.h"

const char *hl_baseline_flags(hl_baseline baseline);

/* The preprocessed text, with `target` directives read as `parallel for`. */
const char *hl_baseline_text(hl_heap *heap, const char *text);

/* The text without the directives that -fopenmp-simd ignores. gcc would take one for the body of an `if` before it. */
const char *hl_without_team_directives(hl_heap *heap, const char *text);

/* Support code for HL_BASELINE_TRACED, which goes ahead of prelude/guard.c. */
const char *hl_baseline_tracer(hl_heap *heap);

/* The parts of OpenMP's runtime that a loaded baseline uses. `fork` is NULL if it uses none. */
typedef struct hl_baseline_team {
    void (*fork)(void (*work)(void *), void *data, unsigned threads, unsigned flags);
    int (*thread_number)(void);
    int (*pause)(int kind);
    hl_tally *tally;
    int threads, caller;
    bool awake;
} hl_baseline_team;

hl_baseline_team hl_baseline_team_find(const hl_library *library, int threads);
void hl_baseline_team_ready(hl_baseline_team *team); /* before each call */
void hl_baseline_team_rest(hl_baseline_team *team);
hl_team_time hl_baseline_team_time(const hl_baseline_team *team);

#endif
