/* One handle of kernels/safety/step.c, called with ever new payloads and checked against the same sums on the host.
 * tenant.py mirrors the structs. */
#include "base/error.h"
#include "cuda/prelude/protocol.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_PAUSE_US = 5000, /* past two leases */
    IDLE_GAP_US = 300000,    /* past the time for which they are renewed */
    CALLS_A_BLANK = 16,
    CALLS_A_LONG_ONE = 16,
};

typedef struct habits {
    int width, depth;
    int shortest, typical, longest;                 /* words of a payload */
    int threads;                                    /* as in hl_options */
    uint32_t pause_every, idle_every, rebind_every; /* calls, on average; 0 for never */
} habits;

typedef struct tally {
    _Atomic uint64_t calls, wrong, missteps, pauses, idle_gaps, rebindings;
} tally;

typedef struct tenant {
    tally tally;
    _Atomic uint64_t most_calls; /* tenant_run returns on reaching this */
    const char *shape;

    habits habits;
    hl_kernel *kernel;
    uint64_t random;
    uint32_t steps;
    uint32_t *weights, *slopes, *offsets; /* a row's sum is its slope times the checksum, plus its offset */
    uint32_t *state, *state_read, *x, *y;
    uint32_t words[];
} tenant;

static uint32_t next_random(tenant *self)
{
    self->random = self->random * 6364136223846793005ull + 1442695040888963407ull;
    return (uint32_t)(self->random >> 32);
}

static bool is_time(tenant *self, uint32_t every)
{
    return every && next_random(self) % every == 0;
}

static hl_status bind_weights(tenant *self)
{
    const size_t width = (size_t)self->habits.width, depth = (size_t)self->habits.depth;
    for (size_t r = 0; r < width; r++) {
        self->slopes[r] = self->offsets[r] = 0;
        for (uint32_t c = 0; c < depth; c++) {
            const uint32_t weight = self->weights[r * depth + c] = next_random(self);
            self->slopes[r] += weight;
            self->offsets[r] += weight * c;
        }
    }
    return hl_kernel_bind(self->kernel, "weights", hl_array(HL_U32, self->weights, width * depth));
}

HL_API hl_status tenant_compare_state(tenant *self)
{
    const size_t width = (size_t)self->habits.width;
    HL_TRY(hl_kernel_read(self->kernel, "state", hl_array(HL_U32, self->state_read, width)));
    self->tally.missteps += memcmp(self->state_read, self->state, width * sizeof *self->state) != 0;
    memcpy(self->state, self->state_read, width * sizeof *self->state);
    return HL_OK;
}

static bool has_fixed_length(const tenant *self)
{
    return self->habits.shortest == self->habits.longest;
}

/* Returns how many there are. */
static size_t list_arguments(const tenant *self, int n, hl_arg args[3])
{
    size_t count = 0;
    if (!has_fixed_length(self))
        args[count++] = hl_int(n);
    args[count++] = hl_array(HL_U32, self->x, (size_t)n);
    args[count++] = hl_array(HL_U32, self->y, (size_t)n);
    return count;
}

static hl_status prepare(tenant *self, const char *path, const char *route)
{
    const habits *h = &self->habits;
    hl_options options = {.threads = h->threads};
    HL_TRY(hl_route_find(route, &options.route));
    HL_TRY(hl_kernel_open(path, &options, &self->kernel));
    HL_TRY(hl_kernel_bind(self->kernel, "width", hl_int(h->width)));
    HL_TRY(hl_kernel_bind(self->kernel, "depth", hl_int(h->depth)));
    if (has_fixed_length(self))
        HL_TRY(hl_kernel_bind(self->kernel, "n", hl_int(h->longest)));
    HL_TRY(bind_weights(self));
    HL_TRY(hl_kernel_bind(self->kernel, "state", hl_array(HL_U32, self->state, (size_t)h->width)));
    HL_TRY(hl_kernel_bind(self->kernel, "steps", hl_array(HL_U32, &self->steps, 1)));
    hl_arg typical[3], largest[3];
    list_arguments(self, h->longest, largest);
    HL_TRY(hl_kernel_prepare(self->kernel, typical, list_arguments(self, h->typical, typical), &(hl_hints){largest}));
    self->shape = hl_kernel_route_report(self->kernel, options.route).shape;
    return HL_OK;
}

/* The caller closes `made`, after a failure too. */
HL_API hl_status tenant_open(const char *path, const char *route, const habits *given, uint64_t seed, tenant **made)
{
    const size_t width = (size_t)given->width, weights = width * (size_t)given->depth, longest = (size_t)given->longest;
    tenant *self = *made = calloc(1, sizeof *self + (weights + 4 * width + 2 * longest + 1) * sizeof *self->words);
    if (!self)
        return hl_fail(HL_ERROR_MEMORY, "out of memory");
    self->habits = *given;
    self->random = seed;
    self->weights = self->words;
    self->slopes = self->weights + weights;
    self->offsets = self->slopes + width;
    self->state = self->offsets + width;
    self->state_read = self->state + width;
    self->x = self->state_read + width;
    self->y = self->x + longest;
    return prepare(self, path, route);
}

HL_API void tenant_close(tenant *self)
{
    if (self)
        hl_kernel_close(self->kernel);
    free(self);
}

/* Now and then it holds the word that the mailbox takes for "not here yet". */
static int make_payload(tenant *self)
{
    const habits *h = &self->habits;
    const int most = is_time(self, CALLS_A_LONG_ONE) ? h->longest : h->typical;
    const int n = h->shortest + (int)(next_random(self) % (uint32_t)(most - h->shortest + 1));
    const uint32_t first = next_random(self), stride = next_random(self) | 1;
    for (int i = 0; i < n; i++)
        self->x[i] = first + stride * (uint32_t)i;
    if (n >= 2 && is_time(self, CALLS_A_BLANK))
        memcpy(self->x + (size_t)2 * (next_random(self) % (uint32_t)(n / 2)), &(uint64_t){HL_BLANK}, sizeof(uint64_t));
    return n;
}

static void check_reply(tenant *self, int n, uint64_t result)
{
    const int width = self->habits.width;
    uint32_t checksum = 0, differences = 0;
    for (int i = 0; i < n; i++)
        checksum += self->x[i] * (2u * (uint32_t)i + 1);
    for (int r = 0; r < width; r++)
        self->state[r] = self->state[r] * 31 + self->slopes[r] * checksum + self->offsets[r];
    for (int start = 0; start < n; start += width)
        for (int i = start; i < n && i < start + width; i++)
            differences |= self->y[i] ^ self->x[i] ^ self->state[width - 1 - (i - start)];
    if (differences || (uint32_t)result != checksum)
        self->tally.wrong++;
    if (result >> 32 != self->steps + 1)
        self->tally.missteps++;
    self->steps = (uint32_t)(result >> 32);
}

static hl_status call_once(tenant *self)
{
    const int n = make_payload(self);
    const uint32_t past_end = self->y[n] = next_random(self);
    hl_arg args[3];
    uint64_t result;
    HL_TRY(hl_kernel_call(self->kernel, args, list_arguments(self, n, args), &result));
    check_reply(self, n, result);
    if (self->y[n] != past_end)
        self->tally.wrong++;
    self->tally.calls++;
    return HL_OK;
}

HL_API hl_status tenant_run(tenant *self)
{
    while (self->tally.calls < self->most_calls) {
        HL_TRY(call_once(self));
        if (is_time(self, self->habits.pause_every)) {
            usleep(next_random(self) % LONGEST_PAUSE_US);
            self->tally.pauses++;
        }
        if (is_time(self, self->habits.idle_every)) {
            usleep(IDLE_GAP_US);
            self->tally.idle_gaps++;
        }
        if (is_time(self, self->habits.rebind_every)) {
            HL_TRY(tenant_compare_state(self));
            HL_TRY(bind_weights(self));
            self->tally.rebindings++;
        }
    }
    return HL_OK;
}
