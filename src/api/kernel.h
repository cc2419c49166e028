/* The handle. A call passes through three forms: `operands` and `given` hold what the caller said, a variant is the
 * code that suits its NULLs and overlaps, and `values` is what that variant's route receives. Each is worked out again
 * only when something that it depends on has changed. */
#ifndef HL_API_KERNEL_H
#define HL_API_KERNEL_H

#include "api/array.h"
#include "api/source.h"
#include "base/fork.h"
#include "route/route.h"

typedef struct hl_operand {
    hl_shape shape;
    bool bound;
    bool is_state;       /* bound, and written by some variant */
    bool is_lost;        /* state whose latest contents could not be fetched before their device was let go */
    hl_binding *binding; /* bound memory, unless it is NULL */
    void *element;       /* an unbound struct or complex number, or the result */

    /* Of bound integers that steer: the code can check these two in place of every element. */
    bool has_extremes;
    uint64_t extremes[2];

    int counter;      /* from hl_array_counter() */
    bool gives_size;  /* a number that some dimension or `reach` depends on */
    hl_value largest; /* a number, or a size, in the largest call to expect */
} hl_operand;

typedef struct hl_variant hl_variant;

typedef enum hl_activity { HL_IDLE, HL_IN_CALL, HL_SUBMITTED } hl_activity;

/* What a call has that the last one did not. */
enum { HL_MOVED = 1, HL_RESIZED = 2 };

struct hl_kernel {
    _Atomic hl_activity activity;
    unsigned changes;
    int generation; /* of the process that last used it */
    hl_source *source;
    const hl_unit_param *params;
    int param_count;

    /* For each parameter. An array's bytes are those that the signature declares, or else those that were passed. */
    hl_operand *operands;
    hl_value *given;
    hl_assumption *assumptions; /* scratch */
    hl_value *values;           /* with room for groups and extremes */

    /* Lists of slots. */
    int *unbound, unbound_count;
    int *arrays, array_count; /* the unbound ones first */
    int unbound_array_count;
    uint64_t signature; /* stands for `unbound` */

    hl_variant *variants;  /* the last to be used first */
    hl_variant *plain;     /* for no NULLs and no overlaps */
    hl_variant *active;    /* the one whose route has the latest state */
    uint64_t measurements; /* how often sizes have been worked out */

    hl_route route;     /* for the sample; HL_ROUTE_AUTO until it is prepared */
    hl_route cpu_route; /* for the variants that `route` declines */
    hl_route former_route;
    bool has_largest;
    hl_hints hints; /* without `largest` */
    hl_route_report reports[HL_ROUTE_COUNT];
    const char *set_aside; /* these two as in hl_plan */
    bool cached;

    const char *loss; /* why some state is lost */

    /* A submitted call that is already over. */
    hl_status outcome;
    char failure[2048];
};

/* In a forked child: makes every route off the CPU fail, without a word to its driver. */
__attribute__((cold)) void hl_kernel_disown_devices(hl_kernel *kernel);

static inline void hl_kernel_notice_fork(hl_kernel *kernel)
{
    if (kernel->generation != hl_generation)
        hl_kernel_disown_devices(kernel);
}

/* One call at a time. */
static inline hl_status hl_kernel_enter(hl_kernel *kernel)
{
    hl_activity idle = HL_IDLE;
    if (!kernel)
        return hl_fail(HL_ERROR_USAGE, "the kernel is NULL");
    /* Acquire: pairs with hl_kernel_leave(), since the last call may have been on another thread. */
    if (atomic_compare_exchange_strong_explicit(&kernel->activity, &idle, HL_IN_CALL, memory_order_acquire,
                                                memory_order_relaxed)) {
        hl_kernel_notice_fork(kernel);
        return HL_OK;
    }
    return hl_fail(HL_ERROR_BUSY, "%s is %s", kernel->source->function.name,
                   idle == HL_SUBMITTED ? "submitted, and has not been waited for" : "in another call");
}

static inline hl_status hl_kernel_leave(hl_kernel *kernel, hl_status status)
{
    atomic_store_explicit(&kernel->activity, HL_IDLE, memory_order_release);
    return status;
}

/* Makes the lists of slots again, after a parameter has been bound. */
void hl_kernel_list_slots(hl_kernel *kernel);

/* Gives each global its initial value. */
hl_status hl_kernel_bind_globals(hl_kernel *kernel);

/* Refuses a kernel whose state is out of the library's reach. */
hl_status hl_kernel_check_copyable(const hl_kernel *kernel);

/* A clone that is not prepared. */
hl_status hl_kernel_copy_bindings(hl_kernel *kernel, hl_kernel **copy);

/* Copies `text` over a string of a report; NULL clears it. */
void hl_report_set(const char **field, const char *text);
void hl_reports_clear(hl_kernel *kernel);

#endif
