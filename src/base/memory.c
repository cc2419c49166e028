#include "base/memory.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void *hl_memory_alloc(size_t bytes)
{
    const size_t unit = bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : HL_LINE;
    const size_t rounded = bytes ? (bytes + unit - 1) / unit * unit : unit;
    void *memory = bytes < PTRDIFF_MAX / 2 ? aligned_alloc(unit, rounded) : NULL;
    if (!memory)
        hl_set_error("out of memory for %zu bytes", bytes);
    else if (unit == HUGE_PAGE)
        madvise(memory, rounded, MADV_HUGEPAGE);
    return memory;
}

void *hl_memory_zeroed(size_t bytes)
{
    void *memory = hl_memory_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}
