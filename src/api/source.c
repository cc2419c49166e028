#include "api/source.h"

#include "api/array.h"
#include "api/bundle.h"
#include "api/number.h"
#include "api/options.h"
#include "api/rehearsal.h"
#include "base/cc.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/memory.h"
#include "cpu/original.h"
#include "pool/cores.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct opening {
    hl_source *source;
    const char *name, *text;
    const hl_options *options;
} opening;

static void require(hl_source *source, hl_status status)
{
    if (status != HL_OK)
        hl_heap_unwind(&source->heap, status);
}

/* ---- Reading ---- */

static hl_status check_file(const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0 || access(path, R_OK) != 0)
        return hl_fail(HL_ERROR_SOURCE, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(about.st_mode))
        return hl_fail(HL_ERROR_SOURCE, "%s is not an ordinary file", path);
    if (about.st_size > HL_MAX_SOURCE_BYTES)
        return hl_fail(HL_ERROR_SOURCE, "%s is over the limit of %d MiB", path, HL_MAX_SOURCE_BYTES >> 20);
    return HL_OK;
}

static const char *name_text(hl_heap *heap, const char *name, const char *text)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strlen(text) > HL_MAX_SOURCE_BYTES)
        hl_heap_fail(heap, HL_ERROR_SOURCE, "%s is over the limit of %d MiB", name, HL_MAX_SOURCE_BYTES >> 20);
    hl_text named = {0};
    hl_text_add(heap, &named, "#line 1 \"");
    for (; *name; name++)
        hl_text_add(heap, &named, "\\%03o", (unsigned char)*name);
    const size_t mark = strlen(byte_order_mark);
    hl_text_add(heap, &named, "\"\n%s", strncmp(text, byte_order_mark, mark) == 0 ? text + mark : text);
    return named.at;
}

/* math.h declares its vector functions only under -ffast-math. */
static const char *const *preprocessor_words(opening *o)
{
    if (o->options->baseline != HL_BASELINE_FAST_MATH)
        return o->options->preprocessor;
    HL_LIST(const char *) words = {0};
    HL_PUSH(&o->source->heap, words, "-ffast-math");
    for (const char *const *word = o->options->preprocessor; word && *word; word++)
        HL_PUSH(&o->source->heap, words, *word);
    HL_PUSH(&o->source->heap, words, NULL);
    return words.at;
}

static void read_text(opening *o)
{
    hl_source *source = o->source;
    if (source->bundle) {
        require(source, hl_blob_copy(source->bundle->source->data, source->bundle->source->bytes, &source->text));
        return;
    }
    if (!o->text)
        require(source, check_file(o->name));
    const char *text = o->text ? name_text(&source->heap, o->name, o->text) : NULL;
    require(source, hl_cc_preprocess(text ? NULL : o->name, text, preprocessor_words(o), &source->text));
}

static void parse(opening *o)
{
    hl_source *source = o->source;
    read_text(o);
    hl_unit *unit;
    const hl_status status = hl_unit_parse(source->text.data, source->text.bytes, o->options->function, &unit);
    /* A syntax error can hide the function, and is then the better thing to report. */
    if (status == HL_ERROR_USAGE)
        require(source, hl_cc_check(source->text.data));
    require(source, status);
    unit->local_bytes = o->options->local_bytes;
    source->unit = unit;
}

/* ---- The function ---- */

hl_original hl_source_original(const hl_source *source, bool parallel)
{
    const hl_prebuilt *prebuilt = hl_source_prebuilt(source);
    return (hl_original){.unit = source->unit,
                         .shelf = prebuilt ? &prebuilt->cpu : NULL,
                         .text = source->text.data,
                         .inputs = source->inputs,
                         .parallel = parallel,
                         .no_fma = source->options.no_fma,
                         .reference = source->options.reference,
                         .baseline = source->options.baseline,
                         .deadline_ns = hl_source_deadline_ns(source)};
}

static hl_status build_original(hl_source *source, bool parallel)
{
    if (source->originals[parallel].data)
        return HL_OK;
    const hl_original original = hl_source_original(source, parallel);
    hl_blob image;
    HL_TRY(hl_original_build(&original, &image));
    source->originals[parallel] = image;
    return HL_OK;
}

/* Returns why the function runs from the original file, or NULL. */
static const char *analyse(hl_source *source)
{
    const hl_unit *unit = source->unit;
    if (!unit->function)
        return unit->declined;
    if (source->options.reference || source->options.baseline)
        return hl_heap_printf(&source->heap, "%s:%d: it was opened as the %s", unit->place.file, unit->place.line,
                              source->options.reference ? "reference" : "baseline");
    hl_program *program;
    const hl_status status = hl_program_build(unit, NULL, !source->options.no_checks, &program);
    if (status == HL_ERROR_ROUTE)
        return hl_heap_printf(&source->heap, "%s", hl_last_error());
    require(source, status);
    source->program = program;
    return NULL;
}

/* Code for NULL or equal addresses may write what the general program does not, unless it is const. */
static bool may_be_written(const hl_source *source, int slot, hl_direction direction)
{
    const hl_unit_param *param = &source->unit->params[slot];
    for (int other = 0; source->program && other < source->program->slot_count; other++)
        if (source->program->slots[other].compared && param->about.rank > 0 && !param->is_const)
            return true;
    return hl_writes(direction);
}

static bool sets_size(const hl_source *source, int slot)
{
    for (int array = 0; !source->unit->params[slot].in_memory && array < source->param_count; array++)
        if (hl_array_depends_on(&source->unit->params[array], slot) ||
            (source->program && hl_expression_reads(source->program->slots[array].reach, slot)))
            return true;
    return false;
}

static hl_param describe_param(const hl_source *source, int slot)
{
    const hl_unit_param *param = &source->unit->params[slot];
    hl_param about = param->about;
    if (param->role == HL_ROLE_RESULT) {
        about.direction = HL_OUT;
    } else if (!param->in_memory || (about.rank == 0 && param->role == HL_ROLE_ARGUMENT)) {
        about.direction = HL_IN;
    } else if (source->program) {
        about.direction = source->program->slots[slot].direction;
        about.steers = source->program->slots[slot].steers;
    } else {
        about.direction = param->is_const ? HL_IN : HL_INOUT;
        about.steers = hl_type_is_integer(about.type);
    }
    about.may_be_written = may_be_written(source, slot, about.direction);
    about.has_length = about.rank > 0 && param->dims[0];
    about.sets_size = sets_size(source, slot);
    return about;
}

static void open_source(void *context)
{
    opening *o = context;
    hl_source *source = o->source;
    const char *device = o->options->device;
    source->options.device = device && *device ? hl_heap_printf(&source->heap, "%s", device) : NULL;
    source->inputs = hl_options_inputs(&source->heap, o->options);
    parse(o);

    const hl_unit *unit = source->unit;
    const char *fallback = analyse(source);
    /* Building now reports what cc objects to as a fault of the file, whichever route is asked for. */
    if (fallback)
        require(source,
                build_original(source, source->options.route == HL_ROUTE_THREADS && !source->options.reference));

    const int first_global = unit->argument_count + (unit->result >= 0);
    source->param_count = fallback ? first_global : unit->param_count;
    hl_param *params = HL_NEW(&source->heap, hl_param, source->param_count);
    for (int slot = 0; slot < source->param_count; slot++)
        params[slot] = describe_param(source, slot);
    source->function = (hl_function){.name = unit->name,
                                     .params = params,
                                     .param_count = (size_t)unit->argument_count,
                                     .globals = params + first_global,
                                     .global_count = (size_t)(source->param_count - first_global),
                                     .result = unit->result >= 0 ? params[unit->result] : (hl_param){.name = "return"},
                                     .fallback = fallback,
                                     .has_effects = unit->has_effects};
}

hl_status hl_source_open(const hl_origin *origin, const hl_options *options, hl_source **source)
{
    HL_TRY(hl_options_check(options));
    hl_source *made = hl_memory_zeroed(sizeof *made);
    if (!made)
        return HL_ERROR_MEMORY;
    made->references = 1;
    pthread_mutex_init(&made->lock, NULL);
    hl_options whole = *options;
    hl_status status =
        origin->is_bundle ? hl_bundle_read(origin->name, origin->data, origin->bytes, &whole, &made->bundle) : HL_OK;
    made->options = whole;
    made->options.function = NULL;
    made->options.preprocessor = made->options.link = NULL;
    if (status == HL_OK)
        status = hl_heap_run(&made->heap, open_source,
                             &(opening){.source = made, .name = origin->name, .text = origin->data, .options = &whole});
    if (status == HL_OK)
        *source = made;
    else
        hl_source_release(made);
    return status;
}

void hl_source_release(hl_source *source)
{
    if (--source->references > 0)
        return;
    for (hl_loaded_entry *entry = source->entries, *next; entry; entry = next) {
        next = entry->next;
        hl_library_unload(&entry->library);
        free(entry);
    }
    if (source->bundle)
        hl_rehearsal_free(source, source->bundle->rehearsal);
    hl_bundle_free(source->bundle);
    if (source->program)
        hl_program_free(source->program);
    if (source->unit)
        hl_unit_free(source->unit);
    free(source->originals[0].data);
    free(source->originals[1].data);
    free(source->text.data);
    pthread_mutex_destroy(&source->lock);
    hl_heap_free(&source->heap);
    free(source);
}

int hl_source_threads(const hl_source *source)
{
    const hl_options *options = &source->options;
    return options->threads || !options->max_cores ? options->threads : hl_cores_allowed(options->max_cores);
}

int64_t hl_source_deadline_ns(const hl_source *source)
{
    static const double century_ns = 3.2e18;
    return (int64_t)ceil(fmin(source->options.deadline_seconds * 1e9, century_ns));
}

hl_status hl_source_load_original(hl_source *source, bool parallel, void **instance)
{
    parallel &= !source->options.reference;
    hl_lock(&source->lock);
    const hl_status status = build_original(source, parallel);
    hl_unlock(&source->lock);
    HL_TRY(status);
    const hl_original original = hl_source_original(source, parallel);
    return hl_original_load(&original, &source->originals[parallel], hl_source_threads(source), instance);
}
