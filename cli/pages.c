#include "pages.h"

#include <stdint.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void *pages_make_huge(void *block, size_t bytes)
{
    const size_t start = HUGE_PAGE + -(uintptr_t)block % HUGE_PAGE;
    if (block && bytes >= start + HUGE_PAGE)
        madvise((char *)block + start, (bytes - start) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}
