#include "cuda/compile.h"

#include "cuda/driver.h"
#include "cuda/prelude/protocol.h"

#include <stdlib.h>
#include <sys/param.h>

/* In the order that they are included. The generated text goes before the last, and only `packed` has the codec. */
/* clang-format off */
#define PRELUDES(X) \
    X(cuda, hardware) X(codec, format) X(codec, device) X(cuda, protocol) X(cuda, parcel) X(cuda, member) \
    X(cuda, barrier) X(cuda, column) X(cuda, scout) X(cuda, transport) X(cuda, ring) X(cuda, serve)
/* clang-format on */
#define DECLARE(folder, name) extern const char hl_##folder##_##name##_text[];
#define TEXT(folder, name) hl_##folder##_##name##_text,
#define FILE_NAME(folder, name) #name ".h",

PRELUDES(DECLARE)
static const char *const prelude_texts[] = {PRELUDES(TEXT)};
static const char *const prelude_names[] = {PRELUDES(FILE_NAME)};

typedef struct compilation {
    const hl_layout *layout;
    const hl_gpu_target *target; /* NULL for the open GPU */
    int architecture;
    bool is_ptx;
    hl_heap heap;
    hl_text source;
    const char *options[5]; /* the last may be NULL */
    const char *version;
} compilation;

#define ADD(c, ...) hl_text_add(&(c)->heap, &(c)->source, __VA_ARGS__)

static void define_slots(compilation *c)
{
    const hl_layout *layout = c->layout;
    int bound_count = 0;
    for (int slot = 0; slot < layout->program->slot_count; slot++) {
        const hl_slot *about = &layout->program->slots[slot];
        const hl_header_words words = layout->words[slot];
        const int stream = hl_layout_stream(layout, slot);
        if (stream >= 0)
            ADD(c, "#define HL_VALUE_%d (hl_self->launch->frame)\n#define HL_STREAM_%d %d\n", slot, slot, stream);
        else if (about->in_memory && about->bound)
            ADD(c, "#define HL_VALUE_%d (hl_self->launch->bound[%d])\n", slot, bound_count++);
        else if (words.value && about->in_memory)
            ADD(c, "#define HL_VALUE_%d (%s + HL_HEADER(%d))\n", slot,
                about->direction == HL_OUT ? "HL_OUTPUTS" : "HL_INPUTS", words.value);
        else if (words.value)
            ADD(c, "#define HL_VALUE_%d HL_HEADER(%d)\n", slot, words.value);
        if (words.bytes)
            ADD(c, "#define HL_BYTES_%d HL_HEADER(%d)\n", slot, words.bytes);
    }
    ADD(c, "#define HL_BOUND_COUNT %d\n", bound_count);
}

/* A bit for each size that a stream has, unless its direction is `but`. */
static size_t element_sizes(const hl_layout *layout, hl_direction but)
{
    size_t sizes = 0;
    for (int i = 0; i < layout->streams; i++) {
        const hl_stream *stream = &layout->program->chunking.streams[i];
        sizes |= stream->direction == but ? 0 : hl_cut_element_bytes(layout->program, stream->slot);
    }
    return sizes;
}

static void compose(void *context)
{
    compilation *c = context;
    const hl_layout *layout = c->layout;
    const struct {
        const char *name;
        size_t value;
    } constants[] = {
        {"HL_BLOCKS", (size_t)layout->target.blocks},
        {"HL_THREADS", (size_t)layout->target.threads},
        {"HL_PLACE", (size_t)layout->place},
        {"HL_FRAME_AT", layout->frame_at},
        {"HL_ARENA_AT", layout->arena_at},
        {"HL_COURIERS", (size_t)layout->couriers},
        {"HL_REPLIERS", (size_t)layout->repliers},
        {"HL_DEPTH", (size_t)layout->depth},
        {"HL_WATCHED_BYTES", layout->watched_bytes},
        {"HL_EAGER_BYTES", layout->eager_bytes},
        {"HL_MAILBOX_BYTES", layout->mailbox_bytes},
        {"HL_REQUEST_CAPACITY", MIN(layout->capacity.request, layout->mailbox_bytes)},
        {"HL_REPLY_CAPACITY", MIN(layout->capacity.reply, layout->mailbox_bytes)},
        {"HL_FIRST_BLOCK_ANSWERS", layout->code->first_block_answers},
        {"HL_USES_COPY_ENGINES", !layout->slots && layout->capacity.frame > layout->mailbox_bytes},
        {"HL_SCOUTS", (size_t)layout->scouts},
        {"HL_MAY_FAULT", layout->code->fault_count > 0},
        {"HL_WATCHES_CLOCK", layout->code->watches_clock},
        {"HL_SLOTS", (size_t)layout->slots},
        {"HL_SLOT_BYTES", layout->slot_bytes},
        {"HL_TAKERS", (size_t)layout->takers},
        {"HL_STREAMS", (size_t)layout->streams},
        {"HL_WINDOWS", (size_t)MAX(layout->streams, 1)},
        {"HL_PACKED", layout->packed},
        {"HL_DECODED_SIZES", element_sizes(layout, HL_OUT)},
        {"HL_ENCODED_SIZES", element_sizes(layout, HL_IN)},
        {"HL_PARCEL_AT", layout->parcel_at},
        {"HL_BUFFER_AT", layout->buffer_at},
        {"HL_BUFFER_BYTES", layout->buffer_bytes},
    };
    for (size_t i = 0; i < HL_COUNT(constants); i++)
        ADD(c, "#define %s %zu\n", constants[i].name, constants[i].value);
    define_slots(c);
    for (size_t i = 0; i < HL_COUNT(prelude_names); i++)
        if (layout->packed || (prelude_texts[i] != hl_codec_format_text && prelude_texts[i] != hl_codec_device_text))
            ADD(c, "%s\n#include \"%s\"\n", i + 1 == HL_COUNT(prelude_names) ? layout->code->text : "",
                prelude_names[i]);
}

static void ask_nvrtc(void *context)
{
    compilation *c = context;
    c->architecture = c->target ? c->target->architecture : hl_cuda.architecture;
    c->is_ptx = !c->target && hl_cuda.ptx_architecture;
    c->options[0] = c->is_ptx ? hl_heap_printf(&c->heap, "--gpu-architecture=compute_%d", hl_cuda.ptx_architecture)
                              : hl_heap_printf(&c->heap, "--gpu-architecture=sm_%d", c->architecture);
    /* From 12.9 NVRTC has a cache of its own, which would only repeat ours. */
    c->options[4] = hl_cuda.nvrtc_major * 100 + hl_cuda.nvrtc_minor >= 1209 ? "--no-cache" : NULL;
    c->version = hl_heap_printf(&c->heap, "NVRTC %d.%d", hl_cuda.nvrtc_major, hl_cuda.nvrtc_minor);
}

static hl_status refusal(const compilation *c, nvrtc_program program, int result)
{
    size_t bytes = 0;
    char *log = hl_cuda.nvrtcGetProgramLogSize(program, &bytes) ? NULL : calloc(bytes + 1, 1);
    if (log)
        hl_cuda.nvrtcGetProgramLog(program, log);
    hl_set_error("%s cannot compile %s for sm_%d (error %d): %s", c->version, c->layout->program->unit->name,
                 c->architecture, result, log ? log : "");
    free(log);
    return HL_ERROR_ROUTE;
}

/* Machine code, or PTX for the driver to finish. */
static hl_status take_code(nvrtc_program program, bool is_ptx, hl_blob *code)
{
    size_t bytes = 0;
    if ((is_ptx ? hl_cuda.nvrtcGetPTXSize : hl_cuda.nvrtcGetCUBINSize)(program, &bytes) || !bytes)
        return hl_fail(HL_ERROR_SYSTEM, "NVRTC produced no code");
    char *data = malloc(bytes);
    if (!data)
        return hl_fail(HL_ERROR_MEMORY, "out of memory for %zu bytes of GPU code", bytes);
    if ((is_ptx ? hl_cuda.nvrtcGetPTX : hl_cuda.nvrtcGetCUBIN)(program, data)) {
        free(data);
        return hl_fail(HL_ERROR_SYSTEM, "NVRTC did not hand over its code");
    }
    *code = (hl_blob){data, bytes};
    return HL_OK;
}

static hl_status run_nvrtc(void *context, hl_blob *cubin)
{
    const compilation *c = context;
    nvrtc_program program;
    int result = hl_cuda.nvrtcCreateProgram(&program, c->source.at, "kernel.cu", HL_COUNT(prelude_texts), prelude_texts,
                                            prelude_names);
    if (result)
        return hl_fail(HL_ERROR_SYSTEM, "NVRTC cannot start (error %d)", result);
    result = hl_cuda.nvrtcCompileProgram(program, (int)HL_COUNT(c->options) - !c->options[4], c->options);
    const hl_status status = result ? refusal(c, program, result) : take_code(program, c->is_ptx, cubin);
    hl_cuda.nvrtcDestroyProgram(&program);
    return status;
}

static hl_status compile(void *context, hl_blob *cubin)
{
    compilation *c = context;
    if (c->target)
        HL_TRY(hl_cuda_open_compiler(c->target->architecture));
    HL_TRY(hl_heap_run(&c->heap, ask_nvrtc, c));
    const char *const key[] = {c->version,    c->options[0], c->options[1],      c->options[2],
                               c->options[3], c->source.at,  PRELUDES(TEXT) NULL};
    return hl_cache_get(key, run_nvrtc, c, cubin);
}

hl_status hl_cuda_compile(const hl_layout *layout, bool no_fma, const hl_gpu_target *target, hl_blob *cubin)
{
    compilation c = {
        .layout = layout,
        .target = target,
        .options = {NULL, no_fma ? "--fmad=false" : "--fmad=true", "--std=c++17", "--disable-warnings"},
    };
    hl_status status = hl_heap_run(&c.heap, compose, &c);
    if (status == HL_OK) {
        const char *const key[] = {c.options[1], c.options[2], c.source.at, PRELUDES(TEXT) NULL};
        status = hl_shelf_get(target ? &target->shelf : NULL, key, compile, &c, cubin);
    }
    hl_heap_free(&c.heap);
    return status;
}
