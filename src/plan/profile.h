/* What was measured on one machine, and its file. docs/profile.md defines the format: a name never changes its meaning,
 * and a reader passes over names that it does not know. A figure of 0 was not measured. */
#ifndef HL_PLAN_PROFILE_H
#define HL_PLAN_PROFILE_H

#include "hotloop.h"

#define HL_MACHINE_TEXTS(X) X(cpu) X(gpu) X(cuda) X(gpu_stamp) X(no_gpu)

/* clang-format off */
#define HL_MACHINE_FIGURES(X)                               \
    X(cores) X(l1_bytes) X(l2_bytes) X(l3_bytes) X(cpu_ghz) \
    X(multiprocessors) X(gpu_ghz) X(to_gpu_gb_s) X(from_gpu_gb_s)

#define HL_ROUTE_FIGURES(X)                                            \
    X(call_us) X(idle_call_us) X(phase_us)                             \
    X(parallel_fma_ns) X(parallel_exp_ns) X(parallel_hash_ns)          \
    X(dependent_ns) X(independent_ns) X(double_ns) X(exp_ns)           \
    X(branch_ns) X(cached_ns) X(uncached_ns) X(vector_ns)
/* clang-format on */

#define HL_ROUTE_CURVES(X) X(echo) X(idle_echo) X(read)

enum { HL_PROFILE_TEXT_BYTES = 256, HL_MOST_POINTS = 64 };

/* The pause before each call in the idle figures. */
#define HL_IDLE_US 10000.0

/* Times at rising sizes. */
typedef struct hl_curve {
    int count;
    struct hl_point {
        double bytes, us;
    } points[HL_MOST_POINTS];
} hl_curve;

#define HL_TEXT_MEMBER(name) char name[HL_PROFILE_TEXT_BYTES];
#define HL_FIGURE_MEMBER(name) double name;
#define HL_CURVE_MEMBER(name) hl_curve name;

typedef struct hl_machine_profile {
    HL_MACHINE_TEXTS(HL_TEXT_MEMBER)
    HL_MACHINE_FIGURES(HL_FIGURE_MEMBER)
} hl_machine_profile;

typedef struct hl_route_profile {
    HL_ROUTE_FIGURES(HL_FIGURE_MEMBER)
    HL_ROUTE_CURVES(HL_CURVE_MEMBER)
} hl_route_profile;

struct hl_profile {
    char *json;
    hl_machine_profile machine;
    hl_route_profile routes[HL_ROUTE_COUNT];
};

/* `name` stands for the text in messages. */
hl_status hl_profile_parse(const char *name, const char *text, size_t bytes, hl_profile **profile);

/* Sets `json` from the figures. */
hl_status hl_profile_write(hl_profile *profile, const char *date);

/* Fails with the difference, unless the profile was recorded on such a machine as `here`. */
hl_status hl_profile_check_machine(const hl_profile *profile, const char *name, const hl_machine_profile *here);

#endif
