/* What a kernel's threads call. All of it but block_describe() runs on their fibers. */
#include "block.h"

#include <stdio.h>

#define EACH_LANE(lane, set) \
    for (uint32_t left = (set), lane; left && (lane = __builtin_ctz(left), 1); left &= left - 1)

/* One access to shared words in this many lets other threads in. */
enum { SWITCH_ONE_IN = 32 };

_Thread_local gpu_grid *running_grid;

static void suspend(gpu_grid *grid)
{
    fiber_switch(&grid->thread->fiber, grid->scheduler);
}

static void fail(gpu_grid *grid, CUresult error, const char *what)
{
    grid->error = problem(error, "%s, block %u, thread %u: %s", grid->launch->name, grid->block->number,
                          grid->thread->index, what);
    suspend(grid);
}

static void wake(gpu_block *block, unsigned warp, uint32_t lanes)
{
    block->warps[warp].ready |= lanes;
    block->ready_warps |= 1u << warp;
}

static void open_barrier_if_full(gpu_block *block, gpu_barrier *barrier)
{
    /* Threads that have ended count as arrived, unless the barrier names a number. */
    if (!barrier->arrived || barrier->arrived < (barrier->expected ? barrier->expected : block->live))
        return;
    for (unsigned warp = 0; warp < MAX_BLOCK_THREADS / WARP; warp++) {
        if (!barrier->lanes[warp])
            continue;
        EACH_LANE(lane, barrier->lanes[warp])
        block->threads[warp * WARP + lane].result = barrier->votes;
        wake(block, warp, barrier->lanes[warp]);
    }
    *barrier = (gpu_barrier){0};
}

static unsigned wait_at_barrier(unsigned id, unsigned threads, int vote)
{
    gpu_grid *grid = running_grid;
    gpu_thread *self = grid->thread;
    if (id >= BARRIERS || threads % WARP)
        fail(grid, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a barrier needs a number below 16 and a whole number of warps");
    gpu_barrier *barrier = &grid->block->barriers[id];
    if (threads == volume(grid->launch->block_size))
        threads = 0;
    if (barrier->arrived && barrier->expected != threads)
        fail(grid, CUDA_ERROR_ILLEGAL_INSTRUCTION, "threads at one barrier disagree on how many it waits for");
    if (barrier->arrived && barrier->voting != (vote != FAKE_NO_VOTE))
        fail(grid, CUDA_ERROR_ILLEGAL_INSTRUCTION, "barrier.red meets barrier.sync, which PTX leaves unpredictable");
    barrier->voting = vote != FAKE_NO_VOTE;
    barrier->expected = threads;
    barrier->arrived++;
    barrier->votes += vote == 1;
    barrier->lanes[self->index / WARP] |= 1u << self->index % WARP;
    open_barrier_if_full(grid->block, barrier);
    suspend(grid);
    return self->result;
}

/* Completes the shuffle or vote that `member` waits in, if every live lane of its mask has come to the same one. */
static void finish_meeting_if_full(gpu_block *block, const gpu_thread *member)
{
    const unsigned number = member->index / WARP;
    gpu_warp *warp = &block->warps[number];
    gpu_thread *lanes = &block->threads[number * WARP];
    const uint32_t group = member->mask & warp->live;
    if (group & ~warp->meeting)
        return;

    uint32_t ballot = 0;
    EACH_LANE(lane, group)
    {
        if (lanes[lane].mask != member->mask || lanes[lane].op != member->op)
            return;
        ballot |= (uint32_t)(lanes[lane].value & 1) << lane;
    }
    EACH_LANE(lane, group)
    {
        const unsigned source = lanes[lane].source_lane;
        lanes[lane].result = member->op != FAKE_SHUFFLE ? ballot : group >> source & 1 ? lanes[source].value : POISON;
    }
    warp->meeting &= ~group;
    wake(block, number, group);
}

static unsigned long long meet_lanes(fake_warp_op op, unsigned mask, unsigned long long value, unsigned source_lane)
{
    gpu_grid *grid = running_grid;
    gpu_thread *self = grid->thread;
    const uint32_t own_lane = 1u << self->index % WARP;
    if (!(mask & own_lane))
        fail(grid, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a warp's mask leaves out the calling lane");
    self->op = op;
    self->mask = mask;
    self->value = value;
    self->source_lane = source_lane % WARP;
    grid->block->warps[self->index / WARP].meeting |= own_lane;
    finish_meeting_if_full(grid->block, self);
    suspend(grid);
    return self->result;
}

/* Until the block's next turn. */
static void pause_thread(void)
{
    gpu_grid *grid = running_grid;
    grid->block->warps[grid->thread->index / WARP].paused |= 1u << grid->thread->index % WARP;
    suspend(grid);
}

static void maybe_pause(void)
{
    if (random_below(&running_grid->random, SWITCH_ONE_IN) == 0)
        pause_thread();
}

static void worked(void)
{
    running_grid->progressed = true;
    maybe_pause();
}

static unsigned long long nanoseconds(void)
{
    maybe_pause();
    return now_ns() / settings.slowdown;
}

static const fake_place *place(void)
{
    return &running_grid->thread->place;
}

static void trap(void)
{
    fail(running_grid, CUDA_ERROR_LAUNCH_FAILED, "trap");
}

const fake_device_calls grid_device_calls = {
    .place = place,
    .barrier = wait_at_barrier,
    .warp = meet_lanes,
    .looked = maybe_pause,
    .worked = worked,
    .spin = pause_thread,
    .nanoseconds = nanoseconds,
    .trap = trap,
};

void block_thread_main(void)
{
    gpu_grid *grid = running_grid;
    grid->launch->kernel->run((void **)grid->launch->params);

    gpu_block *block = grid->block;
    const unsigned index = grid->thread->index;
    gpu_warp *warp = &block->warps[index / WARP];
    warp->live &= ~(1u << index % WARP);
    block->live--;
    for (int id = 0; id < BARRIERS; id++)
        open_barrier_if_full(block, &block->barriers[id]);
    EACH_LANE(lane, warp->meeting)
    finish_meeting_if_full(block, &block->threads[index / WARP * WARP + lane]);
    grid->progressed = true;
    suspend(grid);
}

void block_describe(const gpu_block *block)
{
    unsigned spinning = 0;
    for (unsigned number = 0; number < MAX_BLOCK_THREADS / WARP; number++) {
        const gpu_warp *warp = &block->warps[number];
        spinning += __builtin_popcount(warp->ready | warp->paused);
        if (warp->meeting)
            fprintf(stderr, "  block %u, warp %u: lanes %08x wait in a shuffle, vote or __syncwarp with mask %08x\n",
                    block->number, number, warp->meeting,
                    block->threads[number * WARP + __builtin_ctz(warp->meeting)].mask);
    }
    for (int id = 0; id < BARRIERS; id++) {
        const gpu_barrier *barrier = &block->barriers[id];
        if (barrier->arrived)
            fprintf(stderr, "  block %u: %u of %u threads wait at barrier %d\n", block->number, barrier->arrived,
                    barrier->expected ? barrier->expected : block->live, id);
    }
    if (spinning)
        fprintf(stderr, "  block %u: %u threads spin\n", block->number, spinning);
}
