/* What `hotloop speedup` has measured or been told, whichever way it came. All of it lasts until the command ends. */
#ifndef CLI_SPEEDUP_STUDY_H
#define CLI_SPEEDUP_STUDY_H

#include "statistics.h"
#include "table.h"

typedef enum side {
    ON_CPU,
    ON_GPU,       /* end to end */
    ON_GPU_ALONE, /* without transfers */
    ON_GPU_THREAD
} side;

enum { QUANTILES = 5, MOST_THREADS = 1 << 24 };
extern const double quantile_fractions[QUANTILES];

/* One way to do the job, at one size. */
typedef struct series {
    struct series *next;
    const char *name;
    side side;
    int threads;         /* 0 if it is not known */
    bool is_minor;       /* shown only if it is the fastest of its name */
    const char *missing; /* why it was not timed, or NULL */
    bool failed;
    double *times; /* in microseconds, and independent: one for each turn, run or given timing */
    size_t count, capacity;
    estimate time;
    size_t calls;
    double quantiles[QUANTILES]; /* of the calls */
} series;

typedef struct pairing {
    const series *baseline, *contender; /* NULL if there is no such pair */
} pairing;

/* Everything at one size. */
typedef struct heat {
    struct heat *next;
    double size; /* 0 if there is none */
    series *first;
    pairing rematch; /* fresh timings of the headline's pair, if it was timed again */
} heat;

typedef enum cause {
    CAUSE_WORK, /* the parallel work, evenly shared: the one part that is no loss */
    CAUSE_SERIAL,
    CAUSE_FORK_JOIN,
    CAUSE_IMBALANCE,
    CAUSE_MEMORY,
    CAUSE_CLOCK,
    CAUSE_UNKNOWN,
    CAUSE_COUNT
} cause;

/* Where the time of a call on all cores goes. */
typedef struct breakdown {
    int threads;
    const char *missing; /* why there is none, or NULL */
    double us[CAUSE_COUNT];
    const char *evidence[CAUSE_COUNT];
} breakdown;

typedef struct study {
    const char *title;
    const char *size_name;
    const char *counted; /* "calls", "runs" or "timings" */
    const char *method;
    heat *heats; /* by rising size; the report is about the last */
    breakdown breakdown;
    table notes, setup;
} study;

/* These two add what is not there yet. */
heat *study_heat(study *all, double size);
series *heat_series(heat *at, const series *like);

const heat *study_last(const study *all);
void study_note(study *all, const char *text);
void study_setting(study *all, const char *name, const char *value);

/* Reads the side and the thread count from a name that the user chose. */
series series_named(const char *name);
const char *series_label(const series *row);
void series_add(series *row, double microseconds);

/* Works out the figures. `calls` is NULL if each time is one call; otherwise it is sorted here. */
void series_finish(series *row, double *calls, size_t count);

static inline bool series_is_timed(const series *row)
{
    return row->count && !row->missing;
}

/* Whether these characters are, or `text` has as a whole run of letters, one of the `words` between commas. Case does
 * not matter. */
bool is_listed(const char *text, size_t length, const char *words);
bool has_word(const char *text, const char *words);

#endif
