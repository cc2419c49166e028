/* Memory that the supervisor shares with its children, and that outlasts a worker. One child serves at a time. */
#ifndef SERVER_BOARD_H
#define SERVER_BOARD_H

#include "failure.h"
#include "wire.h"

#include <sodium.h>
#include <stdatomic.h>

enum { LATENCY_BUCKETS = 22 };

typedef struct tally {
    uint64_t requests[HL_WIRE_STATUS_COUNT];
    uint64_t routes[HL_ROUTE_COUNT];
    uint64_t latencies[LATENCY_BUCKETS + 1], total_ns;
} tally;

typedef struct board_kernel {
    char name[256];
    hl_route route; /* for the sample; HL_ROUTE_AUTO if there is none */
    bool has_state;
    tally tally;
} board_kernel;

typedef struct board {
    _Atomic int64_t stuck_at_us; /* when the call in progress counts as stuck; 0 between calls */
    uint64_t restarts;
    unsigned char secret[crypto_shorthash_KEYBYTES]; /* for UDP sessions */

    /* Why a worker could not start or go on. */
    exit_status failure_status;
    char failure[4096];

    tally strays; /* requests that reached no kernel */
    size_t kernel_count;
    board_kernel kernels[];
} board;

#endif
