/* A call's parallel regions, as both the library and prelude/tracer.c see them. */
#ifndef HL_CPU_TALLY_H
#define HL_CPU_TALLY_H

typedef struct hl_tally {
    unsigned long regions;
    double inside_ns;  /* from fork to join */
    double busiest_ns; /* the busiest thread of each region */
    double busy_ns;    /* all threads together */
} hl_tally;

#endif
