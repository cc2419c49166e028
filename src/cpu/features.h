/* Whether code for a named processor runs on this one. */
#ifndef HL_CPU_FEATURES_H
#define HL_CPU_FEATURES_H

#include "base/archive.h"

/* Adds to `features` the names of those that code compiled with -march=`target` may use. */
hl_status hl_cpu_list_features(const char *target, json_t *features);

/* The first of them that this processor lacks, or NULL. */
const char *hl_cpu_missing_feature(const json_t *features);

#endif
