#include "api/stored.h"

#include "api/number.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

hl_status hl_stored_add(json_t *list, const char *name, const hl_arg *value, hl_archive *archive, size_t bytes)
{
    json_t *stored = json_pack("{s:s, s:s}", "name", name, "type", hl_type_name(value->type));
    HL_TRY(hl_archive_check(json_array_append_new(list, stored)));
    if (hl_arg_is_number(value))
        return hl_archive_check(json_object_set_new(stored, "bits", json_sprintf("%" PRIx64, value->number.u64)));
    if (!value->data)
        return HL_OK;
    json_t *shape = json_array();
    HL_TRY(hl_archive_check(json_object_set_new(stored, "shape", shape)));
    for (int axis = 0; axis < value->rank; axis++)
        HL_TRY(hl_archive_check(json_array_append_new(shape, json_integer((json_int_t)value->shape[axis]))));
    return archive ? hl_archive_check(json_object_set_new(stored, "data", hl_archive_add(archive, value->data, bytes)))
                   : HL_OK;
}

bool hl_stored_read(const hl_archive *archive, const json_t *stored, const char **name, hl_arg *value)
{
    const char *type, *bits = NULL;
    json_t *shape = NULL, *data = NULL;
    if (json_unpack((json_t *)stored, "{s:s, s:s, s?s, s?o, s?o}", "name", name, "type", &type, "bits", &bits, "shape",
                    &shape, "data", &data) != 0 ||
        json_array_size(shape) > HL_MAX_RANK)
        return false;
    *value = (hl_arg){.rank = bits ? 0 : shape ? (int)json_array_size(shape) : 1};
    while (strcmp(hl_type_name(value->type), type) != 0)
        if (value->type++ == HL_STRUCT)
            return false;
    value->number.u64 = bits ? strtoull(bits, NULL, 16) : 0;
    for (size_t axis = 0; axis < json_array_size(shape); axis++)
        value->shape[axis] = (size_t)json_integer_value(json_array_get(shape, axis));
    const hl_blob *part = hl_archive_part(archive, data);
    value->data = part ? part->data : shape ? HL_STORED_SHAPE : NULL;
    return part || !data;
}

json_t *hl_stored_gpu(const hl_gpu_target *gpu)
{
    return json_pack("{s:o, s:i, s:i, s:i, s:b, s:i, s:{}}", "name",
                     json_sprintf("sm_%d:%d", gpu->architecture, gpu->multiprocessors), "architecture",
                     gpu->architecture, "multiprocessors", gpu->multiprocessors, "shared_bytes", gpu->shared_bytes,
                     "integrated", gpu->is_integrated, "cuda", gpu->cuda_major, "items");
}

bool hl_stored_read_gpu(json_t *stored, hl_gpu_target *gpu)
{
    return json_unpack(stored, "{s:i, s:i, s:i, s:b, s:i}", "architecture", &gpu->architecture, "multiprocessors",
                       &gpu->multiprocessors, "shared_bytes", &gpu->shared_bytes, "integrated", &gpu->is_integrated,
                       "cuda", &gpu->cuda_major) == 0;
}

bool hl_stored_has_route(const json_t *code, hl_route route)
{
    const json_t *routes = json_object_get(code, "routes");
    for (size_t i = 0; i < json_array_size(routes); i++) {
        const char *name = json_string_value(json_array_get(routes, i));
        if (name && strcmp(name, hl_route_name(route)) == 0)
            return true;
    }
    return false;
}
