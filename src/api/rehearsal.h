/* A bundle's sample call, taken as far as code generation with no data. Building and opening both start from this, so
 * that they generate the same text. */
#ifndef HL_API_REHEARSAL_H
#define HL_API_REHEARSAL_H

#include "api/variant.h"
#include "base/archive.h"

typedef struct hl_rehearsal {
    hl_specialised *specialised;
    hl_value values[]; /* the sample and then the largest, with hl_most_slots() values each */
} hl_rehearsal;

/* `code` has the stored "sample" and "largest". The kernel is left as it was. */
hl_status hl_rehearse(hl_kernel *kernel, const hl_archive *archive, const json_t *code, hl_rehearsal **rehearsal);
void hl_rehearsal_free(const hl_source *source, hl_rehearsal *rehearsal);

#endif
