#include "compile/set.h"

#include <string.h>

static size_t position(const ir_set *set, int id)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (set->at[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ir_set_has(const ir_set *set, int id)
{
    const size_t at = position(set, id);
    return at < set->count && set->at[at] == id;
}

bool ir_set_meets(const ir_set *a, const ir_set *b)
{
    IR_MEMBERS (id, *a)
        if (ir_set_has(b, id))
            return true;
    return false;
}

bool ir_set_add(hl_heap *heap, ir_set *set, int id)
{
    const size_t at = position(set, id);
    if (at < set->count && set->at[at] == id)
        return false;
    HL_PUSH(heap, *set, id);
    memmove(set->at + at + 1, set->at + at, (set->count - 1 - at) * sizeof id);
    set->at[at] = id;
    return true;
}

bool ir_set_merge(hl_heap *heap, ir_set *set, const ir_set *more)
{
    bool grew = false;
    IR_MEMBERS (id, *more)
        grew |= ir_set_add(heap, set, id);
    return grew;
}
