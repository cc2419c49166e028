/* The typed entry: a few instructions, compiled for the signature, that put the arguments in a row. */
#include "api/entry.h"

#include "api/bundle.h"
#include "api/call.h"
#include "base/cc.h"
#include "base/memory.h"
#include "cpu/spelling.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct writing {
    hl_heap heap;
    const hl_kernel *kernel;
    hl_text text;
} writing;

/* The library's entry is given the function to forward to, and returns the typed one. */
typedef hl_entry (*connector)(__typeof__(hl_call_typed) *);

static void write_entry(void *context)
{
    writing *w = context;
    const hl_kernel *kernel = w->kernel;
    hl_text params = {0}, stores = {0};
    hl_text_add(&w->heap, &params, "void *hl_kernel");
    hl_text_add(&w->heap, &stores, "hl_word hl_words[%d] = {0};\n", kernel->unbound_count + 1);
    bool needs_source = false;
    for (int i = 0; i < kernel->unbound_count; i++) {
        const hl_unit_param *param = &kernel->params[kernel->unbound[i]];
        const bool by_value = param->in_memory && param->about.rank == 0;
        needs_source |= by_value && param->about.type == HL_STRUCT;
        hl_text_add(&w->heap, &params, ", %s hl_%d", hl_spell_type(param), i);
        hl_text_add(&w->heap, &stores, "hl_words[%d].%s = %shl_%d;\n", i, hl_spell_member(param),
                    by_value ? "(void *)&" : "", i);
    }
    const bool returns = kernel->source->unit->result >= 0;
    hl_text_add(&w->heap, &w->text,
                "%s\n# 1 \"<the entry>\"\n" HL_WORD_TEXT
                "static int (*hl_forward)(void *, unsigned long long, const hl_word *, void *);\n"
                "static int hl_entry(%s%s)\n{\n%sreturn hl_forward(hl_kernel, %" PRIu64 "u, hl_words, %s);\n}\n"
                "__attribute__((visibility(\"default\"))) void *hl_connect(void *hl_to)\n"
                "{\nhl_forward = hl_to;\nreturn hl_entry;\n}\n",
                needs_source ? (const char *)kernel->source->text.data : "", params.at,
                returns ? ", void *hl_result" : "", stores.at, kernel->signature, returns ? "hl_result" : "0");
}

hl_status hl_entry_build(const hl_kernel *kernel, const hl_shelf *shelf, hl_blob *image)
{
    writing w = {.kernel = kernel};
    hl_status status = hl_heap_run(&w.heap, write_entry, &w);
    if (status == HL_OK)
        status = hl_cc_build(
            &(hl_cc_job){.flags = "-O2 -fno-stack-protector", .text = w.text.at, .preprocessed = true, .shelf = shelf},
            image);
    hl_heap_free(&w.heap);
    return status;
}

static hl_status load_entry(const hl_kernel *kernel, hl_loaded_entry *entry)
{
    const hl_prebuilt *prebuilt = hl_source_prebuilt(kernel->source);
    hl_blob image;
    HL_TRY(hl_entry_build(kernel, prebuilt ? &prebuilt->cpu : NULL, &image));
    const hl_status status = hl_library_load(&image, "hl_connect", &entry->library);
    if (status == HL_OK)
        entry->function = ((connector)entry->library.entry)(hl_call_typed);
    free(image.data);
    return status;
}

static hl_status find_entry(const hl_kernel *kernel, hl_entry *function)
{
    hl_source *source = kernel->source;
    hl_loaded_entry *entry = source->entries;
    while (entry && entry->signature != kernel->signature)
        entry = entry->next;
    if (!entry) {
        entry = hl_memory_zeroed(sizeof *entry);
        const hl_status status = entry ? load_entry(kernel, entry) : HL_ERROR_MEMORY;
        if (status != HL_OK) {
            free(entry);
            return status;
        }
        entry->signature = kernel->signature;
        entry->next = source->entries;
        source->entries = entry;
    }
    *function = entry->function;
    return HL_OK;
}

hl_status hl_kernel_entry(hl_kernel *kernel, hl_entry *entry)
{
    if (!entry)
        return hl_fail(HL_ERROR_USAGE, "hl_kernel_entry needs a place for the entry");
    *entry = NULL;
    HL_TRY(hl_kernel_enter(kernel));
    if (kernel->former_route == HL_ROUTE_AUTO)
        return hl_kernel_leave(kernel, hl_fail(HL_ERROR_USAGE, "%s has no typed entry until it is prepared",
                                               kernel->source->function.name));
    hl_lock(&kernel->source->lock);
    const hl_status status = find_entry(kernel, entry);
    hl_unlock(&kernel->source->lock);
    return hl_kernel_leave(kernel, status);
}
