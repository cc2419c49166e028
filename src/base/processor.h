/* What /proc/cpuinfo says of this machine, which is read once. Each is "" where it does not say. */
#ifndef HL_BASE_PROCESSOR_H
#define HL_BASE_PROCESSOR_H

const char *hl_processor_name(void);

/* The lines about the first processor that -march=native depends on. */
const char *hl_processor_traits(void);

#endif
