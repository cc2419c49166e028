/* One block of a running grid: its threads, and the ways in which they wait for each other. */
#ifndef FAKE_CUDA_BLOCK_H
#define FAKE_CUDA_BLOCK_H

#include "fiber.h"
#include "grid.h"

enum { BARRIERS = 16 };

typedef struct gpu_thread {
    fiber fiber;
    uint64_t value, result; /* what it brings to a shuffle or vote, and what it takes from that or a barrier */
    uint32_t mask;
    uint8_t op, source_lane;
    uint16_t index;
    fake_place place;
} gpu_thread;

/* Sets of lanes. A live lane that is neither ready nor paused is at a barrier, or is meeting other lanes. */
typedef struct gpu_warp {
    uint32_t live, ready, paused, meeting;
} gpu_warp;

typedef struct gpu_barrier {
    unsigned arrived, expected, votes;
    bool voting;
    uint32_t lanes[MAX_BLOCK_THREADS / WARP];
} gpu_barrier;

typedef struct gpu_block {
    gpu_thread *threads;
    fiber_stacks *stacks;
    unsigned number, live;
    uint32_t ready_warps;
    gpu_warp warps[MAX_BLOCK_THREADS / WARP];
    gpu_barrier barriers[BARRIERS];
    char *dynamic_shared, *static_shared;
} gpu_block;

typedef struct gpu_grid {
    const grid_launch *launch;
    fiber scheduler;
    fiber_crash crash;
    gpu_block *block;
    gpu_thread *thread;
    uint64_t random;
    CUresult error;
    bool progressed; /* some thread has done more than spin */
} gpu_grid;

extern _Thread_local gpu_grid *running_grid __attribute__((tls_model("initial-exec")));

/* The entry of every fiber. */
void block_thread_main(void);

/* Says on stderr where the block's threads are. */
void block_describe(const gpu_block *block);

#endif
