/* A kernel as it is served: bound, prepared, and with what a request must say about each unbound parameter. */
#ifndef SERVER_MODEL_H
#define SERVER_MODEL_H

#include "board.h"
#include "job.h"

typedef struct port {
    const hl_param *param;
    size_t position;        /* among all the parameters */
    hl_direction direction; /* over all requests */
    bool is_number, is_written;
    bool starts_zeroed, may_be_null; /* what an array that is left out becomes */
    bool follows_from_shapes;        /* of a number */
    bool has_bools;
    int64_t extents[HL_MAX_RANK]; /* -1 where it varies */
} port;

typedef enum statefulness {
    STATELESS,
    STATEFUL,
    OPAQUE /* it may have state that cannot be seen: in the original file, or in the code for a NULL argument */
} statefulness;

typedef struct model {
    job task;
    const char *name;
    board_kernel *entry;
    statefulness state;
    bool is_prepared, may_compile;
    unsigned device_routes; /* a bit for each route of its plan that is not the CPU's */

    port *ports;
    size_t port_count;
    hl_arg *args;          /* for each port, in the request being served */
    const hl_arg *largest; /* likewise, from --largest; NULL without it */

    /* For shapes.c: the last arguments as they came and as they were completed, and room for every parameter. */
    hl_arg *last_given, *last_completed, *all;
    bool has_last;
} model;

/* The failure is recorded as the command's. model_close follows, whether or not it succeeds. */
bool model_open(const options *parsed, board_kernel *entry, model *opened);
void model_close(model *served);

/* Prepares a model that was given no sample, from `args`. */
hl_status model_prepare_late(model *served);

/* Why `auto` has given the GPU up, and answered from the CPU; NULL if it has not. */
const char *model_lost_device(const model *served);

static inline bool port_is_optional(const port *input)
{
    return input->starts_zeroed || input->may_be_null || input->follows_from_shapes;
}

#endif
