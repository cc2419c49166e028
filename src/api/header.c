/* The typed entry's prototype as a header, and the check that a header and a kernel belong together. */
#include "api/kernel.h"

#include <stdlib.h>
#include <string.h>

typedef struct writing {
    hl_heap heap;
    const hl_kernel *kernel;
    hl_text signature, header;
} writing;

/* Headers hold this text, so its form must never change. */
static void write_signature(void *context)
{
    writing *w = context;
    const hl_kernel *kernel = w->kernel;
    const hl_function *function = &kernel->source->function;
    hl_text_add(&w->heap, &w->signature, "%s(", function->name);
    for (int i = 0; i <= kernel->unbound_count; i++) {
        const bool is_result = i == kernel->unbound_count;
        const hl_param *param = is_result ? &function->result : &function->params[kernel->unbound[i]];
        hl_text_add(&w->heap, &w->signature, "%s%s", is_result ? ") " : i ? ", " : "", hl_type_name(param->type));
        if (param->type == HL_STRUCT)
            hl_text_add(&w->heap, &w->signature, ":%zu", param->element_size);
        if (!is_result)
            hl_text_add(&w->heap, &w->signature, " %s%s", param->name, param->rank ? "[]" : "");
    }
}

static const char *c_type(const hl_unit_param *param)
{
    static const char *const names[] = {
        [HL_BOOL] = "bool",          [HL_I8] = "int8_t",           [HL_I16] = "int16_t",  [HL_I32] = "int32_t",
        [HL_I64] = "int64_t",        [HL_U8] = "uint8_t",          [HL_U16] = "uint16_t", [HL_U32] = "uint32_t",
        [HL_U64] = "uint64_t",       [HL_F32] = "float",           [HL_F64] = "double",   [HL_STRUCT] = "void",
        [HL_C64] = "float _Complex", [HL_C128] = "double _Complex"};
    return param->spelling && param->about.rank == 0 ? param->spelling : names[param->about.type];
}

/* Names go in comments, since one may be a macro or a keyword of C++ where the header is included. */
static void write_header(void *context)
{
    writing *w = context;
    const hl_kernel *kernel = w->kernel;
    const hl_unit *unit = kernel->source->unit;
    write_signature(w);
    hl_text_add(&w->heap, &w->header,
                "/* Written by Hotloop. Define any struct that is passed by value before including this. */\n"
                "#pragma once\n\n#include <hotloop.h>\n\ntypedef hl_status %s_entry(hl_kernel *",
                unit->name);
    for (int i = 0; i < kernel->unbound_count; i++) {
        const hl_unit_param *param = &kernel->params[kernel->unbound[i]];
        const bool is_array = param->about.rank > 0;
        const bool is_const = is_array && !kernel->source->function.params[kernel->unbound[i]].may_be_written;
        hl_text_add(&w->heap, &w->header, ",\n    %s%s%s /* %s */", is_const ? "const " : "", c_type(param),
                    is_array ? " *" : "", param->about.name);
    }
    if (unit->result >= 0)
        hl_text_add(&w->heap, &w->header, ",\n    %s * /* the result */", c_type(&kernel->params[unit->result]));
    hl_text_add(&w->heap, &w->header,
                ");\n\n/* The entry of a prepared kernel, which is refused if its parameters are not these. */\n"
                "static inline hl_status %s_entry_find(hl_kernel *kernel, %s_entry **entry)\n{\n"
                "    hl_entry found;\n"
                "    const hl_status status = hl_kernel_entry_as(kernel, \"%s\", &found);\n"
                "    *entry = (%s_entry *)found;\n    return status;\n}\n",
                unit->name, unit->name, w->signature.at, unit->name);
}

hl_status hl_kernel_header(const hl_kernel *kernel, char **text)
{
    if (!kernel || !text)
        return hl_fail(HL_ERROR_USAGE, "hl_kernel_header needs a kernel and a place for the text");
    writing w = {.kernel = kernel};
    hl_status status = hl_heap_run(&w.heap, write_header, &w);
    *text = status == HL_OK ? strdup(w.header.at) : NULL;
    if (status == HL_OK && !*text)
        status = hl_fail(HL_ERROR_MEMORY, "out of memory for a header");
    hl_heap_free(&w.heap);
    return status;
}

hl_status hl_kernel_entry_as(hl_kernel *kernel, const char *signature, hl_entry *entry)
{
    HL_TRY(hl_kernel_entry(kernel, entry));
    writing w = {.kernel = kernel};
    hl_status status = hl_heap_run(&w.heap, write_signature, &w);
    if (status == HL_OK && (!signature || strcmp(signature, w.signature.at) != 0))
        status = hl_fail(HL_ERROR_USAGE, "the header is for %s, and the kernel is %s",
                         signature ? signature : "nothing", w.signature.at);
    if (status != HL_OK)
        *entry = NULL;
    hl_heap_free(&w.heap);
    return status;
}
