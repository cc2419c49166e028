#include "block.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    SPIN_NS = 30 * 1000, /* a grid that only spins gives up the core after this long */
    LONGEST_NAP_NS = 500 * 1000,
    LONGEST_TURN = 4096, /* a block's turn is at most this many steps of a warp */
};

static size_t static_shared_bytes(const grid_launch *launch)
{
    return launch->static_shared.end - launch->static_shared.start;
}

static fake_dim coordinates(uint64_t number, fake_dim size)
{
    return (fake_dim){number % size.x, number / size.x % size.y, number / size.x / size.y};
}

/* A member of a set that is not empty. */
static unsigned random_member(gpu_grid *grid, uint32_t set)
{
    const unsigned start = random_below(&grid->random, 32);
    const uint32_t rotated = set >> start | set << (-start & 31);
    return (start + __builtin_ctz(rotated)) % 32;
}

/* Poison follows dynamic shared memory, to show writes past its end. */
enum { SHARED_MARGIN = 4096 };

static bool block_allocate(const grid_launch *launch, gpu_block *block)
{
    block->threads = calloc(volume(launch->block_size), sizeof *block->threads);
    block->stacks = fiber_stacks_take(volume(launch->block_size));
    block->dynamic_shared = malloc(launch->dynamic_shared + SHARED_MARGIN);
    block->static_shared = malloc(static_shared_bytes(launch) + 1);
    return block->threads && block->stacks && block->dynamic_shared && block->static_shared;
}

static void block_free(gpu_block *block)
{
    if (block->stacks)
        fiber_stacks_give_back(block->stacks);
    free(block->threads);
    free(block->dynamic_shared);
    free(block->static_shared);
}

static void block_start(const grid_launch *launch, gpu_block *block, unsigned number)
{
    block->number = number;
    block->live = volume(launch->block_size);
    poison(block->dynamic_shared, launch->dynamic_shared);
    poison(block->dynamic_shared + launch->dynamic_shared, SHARED_MARGIN);
    poison(block->static_shared, static_shared_bytes(launch));
    fake_place place = {.block = coordinates(number, launch->grid_size),
                        .block_size = launch->block_size,
                        .grid_size = launch->grid_size,
                        .dynamic_shared = block->dynamic_shared};
    for (unsigned i = 0; i < block->live; i++) {
        place.thread = coordinates(i, launch->block_size);
        block->threads[i] =
            (gpu_thread){.fiber = fiber_create(block->stacks, i, block_thread_main), .index = i, .place = place};
        block->warps[i / WARP].live |= 1u << i % WARP;
        block->warps[i / WARP].paused |= 1u << i % WARP;
    }
}

static void block_check_margin(gpu_grid *grid, const gpu_block *block)
{
    char intact[SHARED_MARGIN];
    poison(intact, sizeof intact);
    if (memcmp(block->dynamic_shared + grid->launch->dynamic_shared, intact, sizeof intact) != 0)
        grid->error = problem(CUDA_ERROR_ILLEGAL_ADDRESS, "%s, block %u: a write past %zu bytes of shared memory",
                              grid->launch->name, block->number, grid->launch->dynamic_shared);
}

static CUresult report_crash(const gpu_grid *grid)
{
    const char *name = grid->launch->name;
    const unsigned block = grid->block->number, thread = grid->thread->index;
    if (grid->crash.signal == SIGILL)
        return problem(CUDA_ERROR_MISALIGNED_ADDRESS, "%s, block %u, thread %u: a misaligned access", name, block,
                       thread);
    if (grid->crash.signal == SIGFPE)
        return problem(CUDA_ERROR_LAUNCH_FAILED, "%s, block %u, thread %u: an integer division with no result", name,
                       block, thread);
    return problem(CUDA_ERROR_ILLEGAL_ADDRESS, "%s, block %u, thread %u: an illegal access at %p", name, block, thread,
                   grid->crash.address);
}

/* Runs each lane that is ready now, up to its next wait. */
static void warp_step(gpu_grid *grid, gpu_block *block, unsigned number)
{
    gpu_warp *warp = &block->warps[number];
    for (uint32_t left = warp->ready; left && !grid->error;) {
        const unsigned lane = random_member(grid, left);
        left &= ~(1u << lane);
        warp->ready &= ~(1u << lane);
        grid->thread = &block->threads[number * WARP + lane];
        grid->crash.resume = &grid->scheduler;
        fiber_switch(&grid->scheduler, grid->thread->fiber);
        grid->crash.resume = NULL;
        if (grid->crash.signal)
            grid->error = report_crash(grid);
    }
    if (!warp->ready)
        block->ready_warps &= ~(1u << number);
}

/* Most turns last until every thread waits, and within them one warp tends to run as far as it can. */
static void block_run_warps(gpu_grid *grid, gpu_block *block)
{
    const bool whole_turn = random_below(&grid->random, 4) != 0;
    unsigned steps = whole_turn ? LONGEST_TURN : 1 + random_below(&grid->random, 32);
    unsigned warp = random_member(grid, block->ready_warps);
    for (; steps && block->ready_warps && !grid->error; steps--) {
        if (!block->warps[warp].ready || random_below(&grid->random, 16) == 0)
            warp = random_member(grid, block->ready_warps);
        warp_step(grid, block, warp);
    }

    /* Threads that meet this often without a pause are computing, not spinning. */
    if (whole_turn && !steps)
        grid->progressed = true;
}

static void block_take_turn(gpu_grid *grid, gpu_block *block)
{
    const grid_launch *launch = grid->launch;
    for (unsigned i = 0; i < MAX_BLOCK_THREADS / WARP; i++) {
        block->warps[i].ready |= block->warps[i].paused;
        block->warps[i].paused = 0;
        block->ready_warps |= (uint32_t)(block->warps[i].ready != 0) << i;
    }
    if (!block->ready_warps) {
        grid->error = problem(CUDA_ERROR_LAUNCH_TIMEOUT, "%s: deadlock", launch->name);
        block_describe(block);
        return;
    }

    grid->block = block;
    const size_t shared_bytes = static_shared_bytes(launch);
    if (shared_bytes) {
        pthread_mutex_lock(launch->static_shared_lock);
        memcpy(launch->static_shared.start, block->static_shared, shared_bytes);
    }
    block_run_warps(grid, block);
    if (shared_bytes) {
        memcpy(block->static_shared, launch->static_shared.start, shared_bytes);
        pthread_mutex_unlock(launch->static_shared_lock);
    }
    if (!block->live)
        block_check_margin(grid, block);
}

typedef struct idleness {
    uint64_t since, last_nap;
    unsigned turns;
} idleness;

/* Called after each turn. Sleeps if the grid only spins, and gives up on it if it never stops. */
static void rest_if_idle(gpu_grid *grid, const gpu_block *blocks, idleness *idle)
{
    if (grid->progressed) {
        grid->progressed = false;
        idle->turns = 0;
        return;
    }
    const uint64_t now = now_ns();
    if (idle->turns++ == 0)
        idle->since = idle->last_nap = now;
    if (idle->turns < 8 * grid->launch->resident_blocks || now - idle->last_nap < SPIN_NS)
        return;

    if (now - idle->since > (uint64_t)settings.watchdog_s * 1000000000) {
        grid->error =
            problem(CUDA_ERROR_LAUNCH_TIMEOUT, "%s: no progress for %ld s", grid->launch->name, settings.watchdog_s);
        for (unsigned i = 0; i < grid->launch->resident_blocks; i++)
            block_describe(&blocks[i]);
        return;
    }
    const uint64_t nap = (now - idle->since) / 8;
    nanosleep(&(struct timespec){.tv_nsec = nap < LONGEST_NAP_NS ? (long)nap : LONGEST_NAP_NS}, NULL);
    idle->last_nap = now_ns();
}

/* Another process has every second slice, and a display may end a kernel that runs for long. */
static void share_device(gpu_grid *grid, uint64_t launched)
{
    if (!settings.time_slice_us && !settings.time_limit_ms)
        return;
    const uint64_t now = now_ns(), slice = (uint64_t)settings.time_slice_us * 1000;
    if (slice && now / slice % 2)
        usleep((slice - now % slice) / 1000);
    if (settings.time_limit_ms && now - launched > (uint64_t)settings.time_limit_ms * 1000000)
        grid->error = CUDA_ERROR_LAUNCH_TIMEOUT;
}

static void run_blocks(gpu_grid *grid, gpu_block *blocks)
{
    const grid_launch *launch = grid->launch;
    const unsigned total = volume(launch->grid_size), first = random_below(&grid->random, total);
    unsigned started = 0, finished = 0;
    idleness idle = {0};
    const uint64_t launched = now_ns();
    while (finished < total && !grid->error && !sticky_error) {
        gpu_block *block = &blocks[random_below(&grid->random, launch->resident_blocks)];
        if (!block->live && started < total)
            block_start(launch, block, (first + started++) % total);
        if (!block->live)
            continue;
        block_take_turn(grid, block);
        finished += !block->live;
        if (!grid->error)
            rest_if_idle(grid, blocks, &idle);
        share_device(grid, launched);
    }
}

CUresult grid_run(const grid_launch *launch)
{
    gpu_grid *grid = calloc(1, sizeof *grid);
    gpu_block *blocks = calloc(launch->resident_blocks, sizeof *blocks);
    bool allocated = grid && blocks;
    for (unsigned i = 0; allocated && i < launch->resident_blocks; i++)
        allocated = block_allocate(launch, &blocks[i]);

    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (allocated) {
        grid->launch = launch;
        grid->random = launch->seed;
        running_grid = grid;
        fiber_catch_crashes(&grid->crash);
        run_blocks(grid, blocks);
        fiber_catch_crashes(NULL);
        running_grid = NULL;
        result = grid->error;
    }
    for (unsigned i = 0; blocks && i < launch->resident_blocks; i++)
        block_free(&blocks[i]);
    free(blocks);
    free(grid);
    return result;
}
