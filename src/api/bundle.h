/* An opened bundle. It always holds the source and the bindings, from which any release can compile the rest again. */
#ifndef HL_API_BUNDLE_H
#define HL_API_BUNDLE_H

#include "api/variant.h"

typedef struct hl_bundle {
    hl_archive archive;
    char *name, *excuse;
    const char *function;
    const hl_blob *source;
    const char **libraries; /* NULL-terminated */
    json_t *bound;
    json_t *code; /* the manifest's record of the build, or NULL if there was none */

    /* Unless the source is compiled afresh. */
    bool uses_code;
    hl_prebuilt prebuilt;
    struct hl_rehearsal *rehearsal;
} hl_bundle;

/* Reads the file `name`, unless `data` is given, and completes `options` with those that the bundle fixes. */
hl_status hl_bundle_read(const char *name, const void *data, size_t bytes, hl_options *options, hl_bundle **bundle);
void hl_bundle_free(hl_bundle *bundle);

/* Finishes opening a kernel whose source has the bundle. */
hl_status hl_bundle_bind(hl_bundle *bundle, hl_kernel *kernel);

/* NULL if the source has no bundle, or does not use its code. */
const hl_prebuilt *hl_source_prebuilt(const hl_source *source);

/* Why the kernel's bundle has no GPU code for a call with these values on `route`, or NULL. */
const char *hl_bundle_lacks(const hl_kernel *kernel, hl_route route, const hl_value *values);

/* Refuses a variant other than the one that the kernel's bundle was built for. */
hl_status hl_bundle_check_variant(const hl_kernel *kernel, const hl_variant *variant);

#endif
