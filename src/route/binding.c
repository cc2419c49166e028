#include "route/binding.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

hl_status hl_binding_create(const void *data, size_t bytes, hl_binding **binding)
{
    hl_binding *made = hl_memory_zeroed(sizeof *made);
    void *copy = data ? hl_memory_alloc(bytes) : hl_memory_zeroed(bytes);
    if (!made || !copy) {
        free(made);
        free(copy);
        return HL_ERROR_MEMORY;
    }
    made->references = 1;
    made->data = data ? memcpy(copy, data, bytes) : copy;
    made->bytes = bytes;
    *binding = made;
    return HL_OK;
}

hl_binding *hl_binding_share(hl_binding *binding)
{
    if (binding)
        binding->references++;
    return binding;
}

void hl_binding_release(hl_binding *binding)
{
    if (!binding || --binding->references > 0)
        return;
    if (binding->cuda.copy)
        binding->cuda.free(binding->cuda.copy);
    if (binding->opencl.copy)
        binding->opencl.free(binding->opencl.copy);
    free(binding->data);
    free(binding);
}

bool hl_binding_is_private(const hl_binding *binding)
{
    return binding->references == 1 && !binding->cuda.copy && !binding->opencl.copy;
}
