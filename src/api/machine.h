/* This machine, and the profiles that are kept for it or ship with the library. */
#ifndef HL_API_MACHINE_H
#define HL_API_MACHINE_H

#include "plan/profile.h"

/* What can be said without timing anything, or starting a driver. */
void hl_machine_describe(hl_machine_profile *machine);

/* The machine's own profile, or else the H100's, with the reason in `set_aside`. NULL without memory. */
hl_profile *hl_machine_profile_for_planning(const char **set_aside);

#endif
