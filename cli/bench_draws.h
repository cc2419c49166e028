/* What `hotloop bench --server` sends, and what it expects back. */
#ifndef CLI_BENCH_DRAWS_H
#define CLI_BENCH_DRAWS_H

#include "bench.h"

enum { MOST_DRAWS = 8 };

/* One set of arguments, and what they should give. */
typedef struct draw {
    array *inputs;   /* for each argument */
    array *expected; /* for each output */
    array *agreed;   /* an answer that was close enough; a route gives the same bits each time */
    hl_arg *args;
} draw;

typedef struct draws {
    bench *contest;
    draw all[MOST_DRAWS];
    size_t count, output_count;
    const char **output_names;
    bool has_state; /* then there is one draw, which holds only for a stream's first call */
} draws;

/* `set` has its contest. draws_free follows, whether or not it succeeds. */
bool draws_compute(draws *set);
void draws_free(draws *set);

/* NULL if the reply agrees with the reference; otherwise where it first differs. */
const char *draws_compare(const draws *set, const draw *sent, const hl_reply *reply);

#endif
