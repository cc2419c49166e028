/* What a study's timings mean. */
#ifndef CLI_SPEEDUP_ANALYSIS_H
#define CLI_SPEEDUP_ANALYSIS_H

#include "scaling.h"
#include "study.h"

/* The GPU end to end against the best CPU time; with no GPU, the best of the rest against the best on one core, or
 * against the first where no thread counts are known. */
pairing headline_pair(const heat *at);
estimate pair_speedup(pairing pair);

const series *fastest_on(const heat *at, side where);

/* What a plain program does: the first timed series on one core, or else the first of all. */
const series *plain_series(const heat *at);
bool is_shown(const heat *at, const series *row);

typedef struct flattery {
    const char *key, *label;
    pairing pair;
} flattery;

typedef struct crossover {
    const heat *before, *first, *last; /* the longest run of sizes that the contender wins; NULLs if there is none */
    double size;                       /* between `before` and `first` */
} crossover;

crossover find_crossover(const study *all);

typedef struct analysis {
    const study *study;
    const heat *heat;
    pairing headline;
    flattery flattering[3];
    size_t flattering_count;

    const char *swept; /* the name that has the most thread counts, or NULL if scaling cannot be told */
    scaling_point *points;
    size_t point_count;
    bool has_fit;
    amdahl fit;

    cause limits[CAUSE_COUNT]; /* the losses that matter, the largest first */
    size_t limit_count;
    double breakdown_us;
    crossover crossover;
} analysis;

analysis analyse(const study *all);

extern const char *const cause_names[CAUSE_COUNT];

#endif
