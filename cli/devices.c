/* hotloop devices: what --device can choose. */
#include "commands.h"

#include "json.h"
#include "table.h"
#include "text.h"

static void list_devices(const char *kind, const char *key, hl_route route, FILE *out, json_t *json)
{
    const hl_device *devices;
    size_t count;
    const char *missing = hl_route_devices(route, &devices, &count) == HL_OK ? NULL : hl_last_error();
    json_t *list = json_array();
    table rows = {.alignment = "rll"};
    for (size_t i = 0; i < count; i++) {
        const hl_device *device = &devices[i];
        TABLE_ADD(&rows, ROW_PLAIN, text_format("%zu", i), device->name,
                  !device->is_gpu         ? "not a GPU"
                  : device->shares_memory ? "integrated GPU"
                                          : "GPU");
        json_array_append_new(list,
                              json_pack("{sI so sb sb}", "number", (json_int_t)i, "name", text_to_json(device->name),
                                        "is_gpu", device->is_gpu, "shares_memory", device->shares_memory));
    }
    if (json) {
        json_object_set_new(
            json, key, json_pack("{sO so}", "devices", list, "missing", missing ? text_to_json(missing) : json_null()));
    } else {
        fprintf(out, "%s%s%s\n", kind, missing ? ": " : "", missing ? missing : "");
        table_print(&rows, out);
    }
    json_decref(list);
}

bool command_devices(FILE *out, json_t *json)
{
    list_devices("CUDA", "cuda", HL_ROUTE_LAUNCH, out, json);
    list_devices("OpenCL", "opencl", HL_ROUTE_OPENCL, out, json);
    return true;
}
