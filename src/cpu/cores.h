/* The processors that this process may use, as they were when it first asked. */
#ifndef HL_CPU_CORES_H
#define HL_CPU_CORES_H

#include <sched.h>

enum { HL_MAX_TEAM = 256 };

typedef struct hl_cores {
    int cores, processors;  /* from 1 to HL_MAX_TEAM; a core may have several processors */
    int order[HL_MAX_TEAM]; /* processor numbers: one of each core, then the rest */
    cpu_set_t allowed;
} hl_cores;

const hl_cores *hl_cores_get(void);

#endif
