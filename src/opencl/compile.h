/* From a program to a kernel on one device. */
#ifndef HL_OPENCL_COMPILE_H
#define HL_OPENCL_COMPILE_H

#include "opencl/device.h"

/* The lists of slots in the kernel's parameters, in their order. An array takes two: a buffer, and an offset in it. */
typedef enum hl_passing { HL_AS_NUMBER, HL_AS_SIZE, HL_AS_INPUT, HL_AS_OUTPUT, HL_PASSINGS } hl_passing;

typedef struct hl_parameter {
    int slot;
    hl_passing passing;
} hl_parameter;

typedef struct hl_built {
    hl_target target;
    hl_code *code;
    cl_kernel kernel;
    bool signals; /* a lone group, which sets hl_report.steps once the host can see all that it wrote */
    int parameter_count;
    hl_parameter parameters[]; /* from HL_ARG_SLOTS on */
} hl_built;

/* The grid for a call like `sample`. */
hl_status hl_opencl_target(const hl_opencl_device *device, const hl_program *program, const hl_value *sample,
                           hl_target *target);

/* HL_ERROR_ROUTE names what the program needs and the device lacks. */
hl_status hl_opencl_build(const hl_opencl_device *device, const hl_program *program, const hl_target *target,
                          bool no_fma, hl_built **built);

/* Accepts NULL. */
void hl_built_free(hl_built *built);

#endif
