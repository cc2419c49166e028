#include "cpu/code.h"

#include "base/cc.h"
#include "base/fork.h"
#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

extern const char hl_pool_member_text[], hl_cpu_team_text[];

static pthread_mutex_t loaded_lock = PTHREAD_MUTEX_INITIALIZER;
static hl_cpu_code *loaded;

static hl_status build(const hl_job *job, hl_machine machine, hl_code **generated, hl_blob *image)
{
    const hl_target target = {.machine = machine,
                              .sample = job->prebuilt ? job->prebuilt->sample : job->sample,
                              .has_deadline = job->deadline_ns > 0};
    HL_TRY(hl_code_generate(job->program, &target, generated));
    char *text;
    if (asprintf(&text, "#define HL_ALONE %d\n%s%s%s", machine == HL_ONE_CORE, hl_pool_member_text, hl_cpu_team_text,
                 (*generated)->text) < 0)
        return hl_fail(HL_ERROR_MEMORY, "out of memory for the generated code");
    const hl_status status = hl_cc_build(&(hl_cc_job){.flags = job->no_fma ? HL_CPU_FLAGS("off") : HL_CPU_FLAGS("fast"),
                                                      .text = text,
                                                      .shelf = job->prebuilt ? &job->prebuilt->cpu : NULL},
                                         image);
    free(text);
    if (status == HL_ERROR_SOURCE)
        return hl_fail(HL_ERROR_SYSTEM, "cc refused the code generated for %s: %s", job->program->unit->name,
                       hl_last_error());
    return status;
}

static hl_status compile(hl_cpu_code *code, const hl_job *job)
{
    hl_blob image;
    HL_TRY(build(job, code->machine, &code->generated, &image));
    const hl_status status = hl_library_load(&image, "hl_cpu_entry", &code->library);
    free(image.data);
    return status;
}

hl_status hl_cpu_code_shelve(const hl_job *job, hl_machine machine)
{
    hl_code *generated = NULL;
    hl_blob image = {0};
    const hl_status status = build(job, machine, &generated, &image);
    hl_code_free(generated);
    free(image.data);
    return status;
}

static void destroy(hl_cpu_code *code)
{
    hl_library_unload(&code->library);
    if (code->generated)
        hl_code_free(code->generated);
    free(code);
}

hl_status hl_cpu_code_get(const hl_job *job, hl_machine machine, hl_cpu_code **code)
{
    const bool has_deadline = job->deadline_ns > 0;
    hl_lock(&loaded_lock);
    hl_cpu_code *found = loaded;
    while (found && (found->program != job->program || found->machine != machine || found->no_fma != job->no_fma ||
                     found->has_deadline != has_deadline))
        found = found->next;
    if (found)
        found->references++;
    hl_unlock(&loaded_lock);

    if (!found) {
        found = hl_memory_alloc(sizeof *found);
        if (!found)
            return HL_ERROR_MEMORY;
        *found = (hl_cpu_code){.program = job->program,
                               .machine = machine,
                               .no_fma = job->no_fma,
                               .has_deadline = has_deadline,
                               .references = 1};
        const hl_status status = compile(found, job);
        if (status != HL_OK) {
            destroy(found);
            return status;
        }
        hl_lock(&loaded_lock);
        found->next = loaded;
        loaded = found;
        hl_unlock(&loaded_lock);
    }
    *code = found;
    return HL_OK;
}

void hl_cpu_code_release(hl_cpu_code *code)
{
    hl_lock(&loaded_lock);
    const bool last = --code->references == 0;
    if (last) {
        hl_cpu_code **link = &loaded;
        while (*link != code)
            link = &(*link)->next;
        *link = code->next;
    }
    hl_unlock(&loaded_lock);
    if (last)
        destroy(code);
}
