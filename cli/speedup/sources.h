/* The three ways in which timings arrive. */
#ifndef CLI_SPEEDUP_SOURCES_H
#define CLI_SPEEDUP_SOURCES_H

#include "bench.h"
#include "study.h"

/* Timing at one size. The options' assignments have that size in place of a range. */
typedef struct occasion {
    const options *options;
    study *study;
    heat *heat;
    double budget_us;
    bool in_full;      /* and not only enough for the sweep */
    const char *stage; /* starts each line of progress */
} occasion;

typedef bool measurer(const occasion *now);

measurer measure_kernel, measure_programs;

/* sweep.c: measures once, or at each size if an assignment is a range. */
bool sweep(const options *parsed, measurer *measure, study *all);

/* The same items in a new order. */
void shuffle(size_t *order, size_t count, uint64_t *random);

/* The thread count to try after this one, up to `cores`; 0 after that. */
int next_thread_count(int threads, int cores, bool in_full);
int cores_to_use(const options *parsed);

/* limits.c: `alone` and `team` are traced baselines on one core and on all, and `analysed` has the loop reports. */
bool measure_breakdown(bench *contest, entrant *alone, entrant *team, const hl_kernel *analysed, double budget_us,
                       breakdown *parts);
const char *compiler_version(void);

typedef struct crowding {
    double start_us, queued_us;
} crowding;

/* Whether this process's threads have had to wait for cores since the start. */
crowding crowding_start(void);
bool was_crowded(crowding since);

/* given.c and sheet.c */
bool read_given(const char *const *words, study *all);
bool read_sheet(const char *path, study *all);

#endif
