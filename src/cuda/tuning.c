/* The search for the fastest hl_tuning. */
#include "cuda/instance.h"

#include <math.h>

/* A setting must be this much faster to count as more than noise. */
#define WORTH_CHANGING 0.97
/* Tuning stops once the medians add up to this; each took at least five calls. */
#define MOST_TUNING_US 200e3

enum {
    MIB = 1 << 20,
    FEWEST_BYTES = MIB,      /* below this every block has one chunk or none */
    MOST_BYTES = 1024 * MIB, /* timing needs a copy of the results */
    FEWEST_COPIER_BYTES = 8 * MIB,
    MOST_DOUBLINGS = 3,
    MOST_HALVINGS = 2,
    DEEPEST = 8,
    SHALLOWEST = 2,
};

typedef struct contest {
    hl_instance *self;
    hl_stopwatch stopwatch;
    double best_us, spent_us;
    hl_status status;
} contest;

static bool time_engine(contest *c, double *us)
{
    c->status = c->stopwatch.time(c->stopwatch.context, us);
    c->spent_us += *us;
    return c->status == HL_OK && *us > 0;
}

static bool swap_and_time(contest *c, hl_engine **other, double *us)
{
    return (c->status = hl_instance_swap_engine(c->self, other, c->self->sample)) == HL_OK && time_engine(c, us);
}

/* Times `tuning`, and adopts it if it beats the best so far. */
static bool challenge(contest *c, hl_tuning tuning)
{
    hl_instance *self = c->self;
    hl_engine *holder = self->engine, *other;
    const hl_layout *held = &holder->layout;
    const bool cuts_alike = hl_layout_chunk_trips(held, self->sample, tuning.doublings) ==
                            hl_layout_chunk_trips(held, self->sample, held->tuning.doublings);
    if (c->status != HL_OK || c->spent_us > MOST_TUNING_US || (cuts_alike && !tuning.depth && !tuning.by_copier) ||
        hl_instance_open_engine(self, self->sample, self->largest, (hl_extent){0}, tuning, &other) != HL_OK)
        return false;

    /* The holder is timed again before it gives way, in case the machine has only warmed up. */
    double us = 0, again_us;
    if (swap_and_time(c, &other, &us) && us < WORTH_CHANGING * c->best_us && swap_and_time(c, &other, &again_us))
        c->best_us = fmin(c->best_us, again_us);
    const bool wins = c->status == HL_OK && us > 0 && us < WORTH_CHANGING * c->best_us;
    if (c->status == HL_OK && wins == (self->engine == holder))
        c->status = hl_instance_swap_engine(self, &other, self->sample);
    c->best_us = wins ? us : c->best_us;
    hl_engine_close(other);
    return wins;
}

static hl_tuning copier_tuning(const hl_program *program)
{
    return (hl_tuning){program->chunking.any_cut ? MOST_DOUBLINGS : 0, .by_copier = true};
}

static void search(contest *c, size_t streamed_bytes)
{
    const bool any_cut = c->self->program->chunking.any_cut;
    int doublings = 0;
    while (any_cut && doublings < MOST_DOUBLINGS && challenge(c, (hl_tuning){doublings + 1}))
        doublings++;
    while (any_cut && doublings <= 0 && doublings > -MOST_HALVINGS && challenge(c, (hl_tuning){doublings - 1}))
        doublings--;
    for (int depth = DEEPEST; depth >= SHALLOWEST; depth /= 2)
        challenge(c, (hl_tuning){doublings, depth});
    /* Each copy costs a driver call, so only long chunks give it a chance. */
    if (streamed_bytes >= FEWEST_COPIER_BYTES && !hl_cuda.is_integrated)
        challenge(c, copier_tuning(c->self->program));
}

hl_tunings hl_tunings_with_own_code(const hl_layout *layout, const hl_value *sample)
{
    const size_t bytes = hl_layout_streamed_bytes(layout, sample);
    hl_tunings found = {0};
    _Static_assert(MOST_HALVINGS + MOST_DOUBLINGS < HL_COUNT(found.at), "they must all fit");
    if (bytes < FEWEST_BYTES || bytes > MOST_BYTES)
        return found;
    for (int doublings = -MOST_HALVINGS; layout->program->chunking.any_cut && doublings <= MOST_DOUBLINGS; doublings++)
        if (doublings)
            found.at[found.count++] = (hl_tuning){doublings};
    if (bytes >= FEWEST_COPIER_BYTES)
        found.at[found.count++] = copier_tuning(layout->program);
    return found;
}

/* A setting that cannot be had now is done without, as in the search. */
static hl_status adopt(hl_instance *self, hl_tuning tuning)
{
    hl_engine *other;
    if (!(tuning.doublings || tuning.depth || tuning.by_copier) ||
        hl_instance_open_engine(self, self->sample, self->largest, (hl_extent){0}, tuning, &other) != HL_OK)
        return HL_OK;
    const hl_status status = hl_instance_swap_engine(self, &other, self->sample);
    hl_engine_close(other);
    return status;
}

hl_status hl_instance_tune(void *instance, hl_stopwatch stopwatch, hl_tuned *tuned)
{
    hl_instance *self = instance;
    const size_t bytes = hl_layout_streamed_bytes(&self->engine->layout, self->sample);
    contest c = {self, stopwatch};
    if (bytes < FEWEST_BYTES || bytes > MOST_BYTES || (!tuned->is_known && !time_engine(&c, &c.best_us)))
        return c.status;
    HL_TRY(hl_cuda_enter());
    if (tuned->is_known)
        c.status = adopt(self, tuned->best);
    else
        search(&c, bytes);
    hl_cuda_leave();
    *tuned = (hl_tuned){c.status == HL_OK, self->engine->layout.tuning};
    return c.status;
}
