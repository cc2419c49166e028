/* A program, compiled for the CPU and loaded. It has no state, so every handle with that program shares it. */
#ifndef HL_CPU_CODE_H
#define HL_CPU_CODE_H

#include "base/library.h"
#include "route/route.h"

#if defined(__x86_64__)
#define HL_CPU_WIDTH_FLAGS " -mprefer-vector-width=512"
/* The user's own text cannot step around the fault that the prelude's hl_popcount() avoids. */
#define HL_ORIGINAL_FLAGS " -fwrapv -mno-avx512vpopcntdq"
#else
#define HL_ORIGINAL_FLAGS " -fwrapv"
#define HL_CPU_WIDTH_FLAGS ""
#endif

/* Fast, with C's answers. */
#define HL_CPU_FLAGS(contraction)                                                              \
    "-O3 -march=native -fopenmp-simd -fno-math-errno -fno-trapping-math -fno-strict-aliasing " \
    "-fno-stack-protector -ffp-contract=" contraction HL_CPU_WIDTH_FLAGS

typedef struct hl_cpu_code {
    hl_code *generated;
    hl_library library; /* its entry is an hl_task's body */

    const hl_program *program;
    hl_machine machine;
    bool no_fma, has_deadline;
    int references;
    struct hl_cpu_code *next;
} hl_cpu_code;

hl_status hl_cpu_code_get(const hl_job *job, hl_machine machine, hl_cpu_code **code);
void hl_cpu_code_release(hl_cpu_code *code);

/* Compiles for the bundle that the job is filling, and loads nothing. */
hl_status hl_cpu_code_shelve(const hl_job *job, hl_machine machine);

#endif
