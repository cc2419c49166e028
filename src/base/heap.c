#include "base/heap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10, ALIGNMENT = 16 };

struct hl_heap_block {
    struct hl_heap_block *next;
    _Alignas(ALIGNMENT) char bytes[];
};

hl_status hl_heap_run(hl_heap *heap, void (*work)(void *context), void *context)
{
    jmp_buf escape;
    jmp_buf *const outer = heap->escape;
    heap->escape = &escape;
    if (setjmp(escape) == 0) {
        work(context);
        heap->failure = HL_OK;
    }
    heap->escape = outer;
    return heap->failure;
}

void hl_heap_unwind(hl_heap *heap, hl_status status)
{
    heap->failure = status;
    longjmp(*heap->escape, 1);
}

void hl_heap_rewind(hl_heap *heap, const hl_heap *mark)
{
    if (mark->next)
        memset(mark->next, 0, (size_t)((heap->end == mark->end ? heap->next : mark->end) - mark->next));
    for (struct hl_heap_block *block = heap->blocks, *next; block != mark->blocks; block = next) {
        next = block->next;
        free(block);
    }
    *heap = *mark;
}

void hl_heap_free(hl_heap *heap)
{
    hl_heap_rewind(heap, &(hl_heap){0});
}

static char *new_block(hl_heap *heap, size_t bytes)
{
    struct hl_heap_block *block = bytes < PTRDIFF_MAX / 2 ? calloc(1, sizeof *block + bytes) : NULL;
    if (!block)
        hl_heap_fail(heap, HL_ERROR_MEMORY, "out of memory while compiling");
    block->next = heap->blocks;
    heap->blocks = block;
    return block->bytes;
}

void *hl_heap_alloc(hl_heap *heap, size_t bytes)
{
    if (bytes > BLOCK_BYTES / 4)
        return new_block(heap, bytes);
    bytes = (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (!heap->next || bytes > (size_t)(heap->end - heap->next)) {
        heap->next = new_block(heap, BLOCK_BYTES);
        heap->end = heap->next + BLOCK_BYTES;
    }
    heap->next += bytes;
    return heap->next - bytes;
}

void *hl_heap_copy(hl_heap *heap, const void *from, size_t bytes)
{
    void *copy = hl_heap_alloc(heap, bytes);
    return bytes ? memcpy(copy, from, bytes) : copy;
}

void *hl_heap_grow(hl_heap *heap, void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    const size_t held = *capacity;
    *capacity = 2 * count + 4;
    void *larger = hl_heap_alloc(heap, *capacity * item_size);
    return held ? memcpy(larger, items, held * item_size) : larger;
}

static void add_formatted(hl_heap *heap, hl_text *text, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    text->at = hl_heap_grow(heap, text->at, text->count + length, &text->capacity, 1);
    vsnprintf(text->at + text->count, length + 1, format, args);
    text->count += length;
}

void hl_text_add(hl_heap *heap, hl_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_formatted(heap, text, format, args);
    va_end(args);
}

char *hl_heap_printf(hl_heap *heap, const char *format, ...)
{
    hl_text text = {0};
    va_list args;
    va_start(args, format);
    add_formatted(heap, &text, format, args);
    va_end(args);
    return text.at;
}
