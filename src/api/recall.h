/* What `auto` measured for a kernel on this machine, kept in the cache so that the next start takes the same routes. */
#ifndef HL_API_RECALL_H
#define HL_API_RECALL_H

#include "api/sizes.h"

/* An entry holds these bytes as they are. Its key has the release and this struct's size. */
typedef struct hl_findings {
    hl_survey survey;
    char shapes[HL_ROUTE_COUNT][96]; /* at the sample */
    hl_tuned tuned;                  /* of the sample's band */
} hl_findings;

/* Everything that the times depend on, apart from the arrays' contents. */
typedef struct hl_occasion {
    const hl_kernel *kernel;
    const hl_variant *variant;
    const hl_ladder *ladder;
    const char *profile; /* the text of the machine's own, or "" */
} hl_occasion;

bool hl_findings_recall(const hl_occasion *occasion, hl_findings *findings);
void hl_findings_store(const hl_occasion *occasion, const hl_findings *findings);

#endif
