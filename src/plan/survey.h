/* Which routes to time at which sizes. It knows nothing of kernels or clocks: the caller does the timing. */
#ifndef HL_PLAN_SURVEY_H
#define HL_PLAN_SURVEY_H

#include "plan/model.h"

enum { HL_MOST_RUNGS = 96 };

typedef struct hl_rung {
    uint64_t bytes; /* rising strictly from rung to rung */
    hl_load load;
    bool applies[HL_ROUTE_COUNT];
    bool can_run; /* though it may not be the sample */
} hl_rung;

/* One call at sizes that about double. Every second rung is surveyed, and those between where the winner changes. */
typedef struct hl_ladder {
    int count;
    int sample, top;  /* the caller's call, and the largest to expect; rungs above that are only predicted */
    bool is_complete; /* every call of a rung's size looks like that rung */
    bool stays;       /* a kernel that takes a device for the sample takes it for every size, and otherwise never */
    hl_rung rungs[HL_MOST_RUNGS];
} hl_ladder;

/* The rung that a device route's code for `rung` has room for. */
int hl_ladder_reach(const hl_ladder *ladder, int rung);

/* HL_CROWDED is an estimate that a measurement failed to better, since other work had the cores. */
typedef enum hl_evidence { HL_UNTRIED, HL_HOPELESS, HL_ESTIMATED, HL_CROWDED, HL_MEASURED } hl_evidence;

typedef struct hl_timing {
    double us; /* HL_HOPELESS: the bound that ruled it out */
    hl_evidence evidence;
    double measured_us;
} hl_timing;

typedef struct hl_survey {
    hl_timing times[HL_MOST_RUNGS][HL_ROUTE_COUNT];
    bool failed[HL_ROUTE_COUNT];
} hl_survey;

typedef struct hl_surveyor {
    /* False if the route fails. The time is 0 if the call cannot be timed. A route that is sure to take longer than
     * `give_up_us` need not be timed well. */
    bool (*measure)(void *context, int rung, hl_route route, double give_up_us, double *us);
    double (*seconds_left)(void *context);
    bool (*is_crowded)(void *context);
    void *context;
} hl_surveyor;

/* The sample is measured however little time is left. False if `serial` cannot be timed on it. */
bool hl_survey_run(const hl_ladder *ladder, const hl_profile *profile, const hl_surveyor *surveyor, hl_survey *survey);

/* The time that counts for a route, or 0 if it is out of the running. */
double hl_survey_time(const hl_survey *survey, int rung, hl_route route);

/* HL_ROUTE_AUTO at a rung that was passed over. */
hl_route hl_survey_winner(const hl_survey *survey, int rung);

#endif
