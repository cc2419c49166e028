/* From times at some sizes to a route for every size. */
#ifndef HL_PLAN_TABLE_H
#define HL_PLAN_TABLE_H

#include "plan/survey.h"

enum { HL_MOST_BANDS = 32 };

typedef struct hl_table {
    int count;
    hl_band bands[HL_MOST_BANDS];
    int typical[HL_MOST_BANDS], largest[HL_MOST_BANDS]; /* the rungs that a band's code is made for */
} hl_table;

/* Some rung must have a winner. */
void hl_table_make(const hl_ladder *ladder, const hl_survey *survey, hl_table *table);

/* Finds the longest run of rungs that the model gives to routes off the CPU, and returns the first of those routes, or
 * HL_ROUTE_AUTO. The run starts at `position`, which is a rung, or a fraction of the way between two. */
hl_route hl_table_break_even(const hl_ladder *ladder, const hl_profile *profile, double *position);

#endif
