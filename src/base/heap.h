/* The compiler's memory: allocated piecemeal, freed at once. A failure unwinds to the nearest hl_heap_run(). */
#ifndef HL_BASE_HEAP_H
#define HL_BASE_HEAP_H

#include "base/error.h"

#include <setjmp.h>

/* Starts as all zeros. */
typedef struct hl_heap {
    struct hl_heap_block *blocks;
    char *next, *end;
    jmp_buf *escape;
    hl_status failure;
} hl_heap;

/* Runs `work`, inside which the calls below may be used. Runs may nest. */
hl_status hl_heap_run(hl_heap *heap, void (*work)(void *context), void *context);
void hl_heap_free(hl_heap *heap);

_Noreturn void hl_heap_unwind(hl_heap *heap, hl_status status);
#define hl_heap_fail(heap, status, ...) hl_heap_unwind(heap, hl_fail(status, __VA_ARGS__))

/* Zeroed, and aligned to 16 bytes. */
void *hl_heap_alloc(hl_heap *heap, size_t bytes) __attribute__((returns_nonnull));
void *hl_heap_copy(hl_heap *heap, const void *from, size_t bytes) __attribute__((returns_nonnull));
char *hl_heap_printf(hl_heap *heap, const char *format, ...) HL_PRINTF(2) __attribute__((returns_nonnull));
#define HL_NEW(heap, type, count) ((type *)hl_heap_alloc(heap, sizeof(type) * (size_t)(count)))

/* Frees all that was allocated since `mark` was copied from the heap. */
void hl_heap_rewind(hl_heap *heap, const hl_heap *mark);

/* A growing array, which starts as all zeros. */
#define HL_LIST(type)           \
    struct {                    \
        __typeof__(type) *at;   \
        size_t count, capacity; \
    }

void *hl_heap_grow(hl_heap *heap, void *items, size_t count, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));

#define HL_PUSH(heap, list, ...)                                                                               \
    do {                                                                                                       \
        __typeof__(*(list).at) pushed = __VA_ARGS__;                                                           \
        (list).at = hl_heap_grow(heap, (list).at, (list).count, &(list).capacity, sizeof(__typeof__(pushed))); \
        (list).at[(list).count++] = pushed;                                                                    \
    } while (0)

/* A growing string; `at` is terminated once something has been added. */
typedef HL_LIST(char) hl_text;
void hl_text_add(hl_heap *heap, hl_text *text, const char *format, ...) HL_PRINTF(3);

#endif
