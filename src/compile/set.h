/* Small sets of variable or object ids. They start as all zeros. */
#ifndef HL_COMPILE_SET_H
#define HL_COMPILE_SET_H

#include "base/heap.h"

typedef HL_LIST(int) ir_set;

bool ir_set_has(const ir_set *set, int id);
bool ir_set_meets(const ir_set *a, const ir_set *b);

/* These two return whether the set grew. */
bool ir_set_add(hl_heap *heap, ir_set *set, int id);
bool ir_set_merge(hl_heap *heap, ir_set *set, const ir_set *more);

#define IR_MEMBERS(id, set) \
    for (int id##_at = 0, id; (size_t)id##_at < (set).count && (id = (set).at[id##_at]) >= 0; id##_at++)

#endif
