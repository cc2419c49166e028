/* Arguments and GPUs in a bundle's manifest. */
#ifndef HL_API_STORED_H
#define HL_API_STORED_H

#include "route/prebuilt.h"

/* Adds `value` to `list`. Of memory it keeps `bytes` bytes; or, if `archive` is NULL, only the type and shape. */
hl_status hl_stored_add(json_t *list, const char *name, const hl_arg *value, hl_archive *archive, size_t bytes);

/* `value->data` is the archive's part, or else HL_STORED_SHAPE where only the shape was kept. False if it is malformed.
 */
bool hl_stored_read(const hl_archive *archive, const json_t *stored, const char **name, hl_arg *value);

#define HL_STORED_SHAPE ((void *)1)

/* All but the shelf, which the first makes empty. It returns NULL without memory. */
json_t *hl_stored_gpu(const hl_gpu_target *gpu);
bool hl_stored_read_gpu(json_t *stored, hl_gpu_target *gpu);

/* Whether a manifest's `code` has GPU code for the route. */
bool hl_stored_has_route(const json_t *code, hl_route route);

#endif
