/* The CPU fallback: the user's file as cc compiles it. */
#ifndef HL_CPU_ORIGINAL_H
#define HL_CPU_ORIGINAL_H

#include "base/cache.h"
#include "route/route.h"

typedef struct hl_original {
    const hl_unit *unit;
    const char *text;          /* preprocessed */
    const char *const *inputs; /* as in hl_cc_job */
    bool parallel, no_fma, reference;
    hl_baseline baseline;
    int64_t deadline_ns;   /* 0 for none */
    const hl_shelf *shelf; /* as in hl_cc_job */
} hl_original;

hl_status hl_original_build(const hl_original *original, hl_blob *image);

/* Makes an instance of hl_original_route, which has its own copy of the file's globals. */
hl_status hl_original_load(const hl_original *original, const hl_blob *image, int threads, void **instance);

/* It has no `prepare`. Its calls take each array's own address, and read no sizes. */
extern const hl_route_row hl_original_route;

/* Whether calls have changed any of the file's globals. */
bool hl_original_has_state(const void *instance);

hl_team_time hl_original_team_time(const void *instance);

#endif
