/* The part of `explain` about routes: what was measured, what is predicted, and what calls will do. */
#ifndef CLI_EXPLAIN_ROUTES_H
#define CLI_EXPLAIN_ROUTES_H

#include "job.h"

#include <jansson.h>

typedef struct forecast {
    const char *profile;                 /* as --profile would name it, or NULL for this machine's own */
    const char *set_aside;               /* why not this machine's own, where that was wanted */
    hl_prediction times[HL_ROUTE_COUNT]; /* zeros where there is none */
    const char *no_break_even;           /* why there is none, or NULL */
    hl_break_even break_even;
} forecast;

/* For the job's kernel, once it is prepared. */
bool forecast_make(const job *task, forecast *seen);

void routes_print(const job *task, const forecast *seen, FILE *out);
void routes_describe(const job *task, const forecast *seen, json_t *json);

#endif
