/* What a call tells the host, which zeroes it first. Both the library and the kernel compile this. */
#ifndef HL_OPENCL_REPORT_H
#define HL_OPENCL_REPORT_H

typedef struct hl_report {
    unsigned fault; /* as for hl_code.faults, or the following */
    unsigned steps; /* that it took, once the function has returned; only if it takes several, or signals */
    unsigned late;  /* raised by the host at the deadline, while the kernel runs */
} hl_report;

#define HL_LATE_BETWEEN_STEPS 0xfffffffeU
#define HL_BUFFER_MOVED 0xffffffffU

/* The kernel's parameters start with these. Then come the numbers, the sizes, the inputs and the outputs. */
enum { HL_ARG_STEP, HL_ARG_BATONS, HL_ARG_ARENA, HL_ARG_TABLES, HL_ARG_REPORT, HL_ARG_REPORT_AT, HL_ARG_SLOTS };

#define HL_BATONS_BYTES 32

#endif
