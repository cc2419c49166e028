#include "opencl/cargo.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LINE = 128,
    SMALL_BYTES = 64 << 10,
    FEWEST_IN_PLACE = 16 << 10, /* below this a copy takes less time than making a buffer of the array */
    WORD = 4
};

/* ---- Preparing ---- */

static void list_crates(hl_cargo *cargo, const hl_value *sample, hl_direction direction)
{
    const hl_program *program = cargo->program;
    for (int slot = 0; slot < program->slot_count; slot++)
        if (hl_slot_travels(&program->slots[slot], direction))
            cargo->crates[cargo->count++] = (hl_crate){
                .slot = slot, .direction = direction, .passes_once = hl_program_passes_once(program, slot, sample)};
}

static hl_status reserve_large(hl_cargo *cargo, hl_crate *crate, size_t bytes)
{
    cargo->has_new_buffers |= bytes > crate->own.bytes;
    HL_TRY(hl_opencl_reserve(cargo->staging.device, cargo->program->slots[crate->slot].name, bytes, &crate->own));
    return hl_staging_reserve(&cargo->staging, bytes);
}

hl_status hl_cargo_open(hl_cargo *cargo, const hl_opencl_device *device, cl_queue queue, const hl_job *job)
{
    *cargo = (hl_cargo){.program = job->program,
                        .staging = {device, queue, job->threads, job->staging_bytes},
                        .crates = calloc((size_t)job->program->slot_count + 1, sizeof(hl_crate))};
    if (!cargo->crates)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the device");
    list_crates(cargo, job->sample, HL_IN);
    list_crates(cargo, job->sample, HL_INOUT);
    list_crates(cargo, job->sample, HL_OUT);
    for (hl_crate *crate = cargo->crates; crate < cargo->crates + cargo->count; crate++) {
        const size_t bytes = MAX(job->sample[crate->slot].bytes, job->largest[crate->slot].bytes);
        if (bytes > SMALL_BYTES && (!device->about.shares_memory || bytes > device->most_buffer_bytes))
            HL_TRY(reserve_large(cargo, crate, bytes));
    }
    const size_t bytes = (size_t)cargo->count * SMALL_BYTES + LINE;
    HL_TRY(hl_pinned_open_mailbox(device, queue, bytes, &cargo->mailbox));
    if (cargo->mailbox.data && device->about.shares_memory)
        return HL_OK;
    HL_TRY(hl_opencl_reserve(device, "the small arrays' frame", bytes, &cargo->frame));
    return hl_pinned_open(device, queue, bytes, &cargo->frame_on_host);
}

void hl_cargo_close(hl_cargo *cargo)
{
    hl_cargo_let_go(cargo);
    for (int i = 0; i < cargo->count; i++)
        hl_opencl_free(cargo->crates[i].own.memory);
    free(cargo->crates);
    hl_opencl_free(cargo->frame.memory);
    hl_pinned_close(cargo->staging.device, cargo->staging.queue, &cargo->mailbox);
    hl_pinned_close(cargo->staging.device, cargo->staging.queue, &cargo->frame_on_host);
    hl_staging_close(&cargo->staging);
}

/* ---- Sending ---- */

/* Arrays that are only read may overlap, but buffers over host memory may not. */
static bool overlaps_earlier(const hl_cargo *cargo, const hl_crate *crate, const hl_value *values)
{
    const uintptr_t start = (uintptr_t)values[crate->slot].data, end = start + values[crate->slot].bytes;
    for (const hl_crate *other = cargo->crates; other < crate; other++) {
        const uintptr_t other_start = (uintptr_t)values[other->slot].data;
        if (other->way == HL_IN_PLACE && other_start < end && start < other_start + values[other->slot].bytes)
            return true;
    }
    return false;
}

static hl_way way_for(const hl_cargo *cargo, const hl_crate *crate, const hl_value *values, bool whole_words)
{
    const hl_opencl_device *device = cargo->staging.device;
    const hl_value *array = &values[crate->slot];
    if (array->bytes >= FEWEST_IN_PLACE && hl_opencl_can_wrap(device, array->data, array->bytes) &&
        !(whole_words && array->bytes % WORD) && !overlaps_earlier(cargo, crate, values))
        return HL_IN_PLACE;
    if (array->bytes > SMALL_BYTES)
        return HL_BY_STAGING;
    return cargo->mailbox.data && (device->about.shares_memory || crate->passes_once) ? HL_BY_MAILBOX : HL_BY_FRAME;
}

static char *on_host(const hl_cargo *cargo, hl_way way, const hl_address *address)
{
    return (way == HL_BY_MAILBOX ? cargo->mailbox.data : cargo->frame_on_host.data) + address->at;
}

/* `ends` has the bytes taken so far, by way. */
static hl_address take_room(const hl_cargo *cargo, hl_way way, size_t bytes, size_t *ends)
{
    const size_t at = ends[way];
    ends[way] += roundup(MAX(bytes, 1), LINE);
    if (way == HL_BY_FRAME)
        return (hl_address){.memory = cargo->frame.memory, .at = at};
    return (hl_address){cargo->mailbox.memory, cargo->mailbox.memory ? NULL : cargo->mailbox.data, at};
}

static hl_status send_crate(hl_cargo *cargo, hl_crate *crate, const hl_value *array, size_t *ends)
{
    const size_t sent = crate->direction == HL_OUT ? 0 : array->bytes;
    cargo->has_written |= crate->way == HL_IN_PLACE && hl_writes(crate->direction);
    if (crate->way == HL_IN_PLACE)
        return hl_opencl_wrap(cargo->staging.device, array->data, array->bytes, hl_writes(crate->direction),
                              &crate->address.memory);
    cargo->traffic.to_gpu += sent;
    if (crate->way == HL_BY_STAGING) {
        crate->address = (hl_address){crate->own.memory};
        return hl_staging_upload(&cargo->staging, crate->own.memory, array->data, sent);
    }
    crate->address = take_room(cargo, crate->way, array->bytes, ends);
    if (sent)
        memcpy(on_host(cargo, crate->way, &crate->address), array->data, sent);
    return HL_OK;
}

static hl_status send_crates(hl_cargo *cargo, const hl_value *values, hl_direction direction, size_t *ends)
{
    for (hl_crate *crate = cargo->crates; crate < cargo->crates + cargo->count; crate++)
        if (crate->direction == direction)
            HL_TRY(send_crate(cargo, crate, &values[crate->slot], ends));
    return HL_OK;
}

hl_status hl_cargo_send(hl_cargo *cargo, const hl_value *values, bool with_report)
{
    for (hl_crate *crate = cargo->crates; crate < cargo->crates + cargo->count; crate++) {
        /* An atomic update of a byte rewrites the word around it. */
        crate->way = way_for(cargo, crate, values, hl_writes(crate->direction) && !crate->passes_once);
        crate->address = (hl_address){0};
        cargo->has_new_buffers |= crate->way == HL_IN_PLACE;
        if (crate->way == HL_BY_STAGING)
            HL_TRY(reserve_large(cargo, crate, values[crate->slot].bytes));
    }
    cargo->traffic = (hl_traffic){.staging_bytes = HL_PIECES * cargo->staging.piece_bytes};

    size_t ends[] = {[HL_BY_MAILBOX] = 0, [HL_BY_FRAME] = 0};
    HL_TRY(send_crates(cargo, values, HL_IN, ends));
    cargo->returned_start = ends[HL_BY_FRAME];
    HL_TRY(send_crates(cargo, values, HL_INOUT, ends));
    const hl_way way = cargo->mailbox.data ? HL_BY_MAILBOX : HL_BY_FRAME;
    cargo->report_address = take_room(cargo, way, sizeof(hl_report), with_report ? ends : (size_t[2]){0});
    cargo->report = with_report ? memset(on_host(cargo, way, &cargo->report_address), 0, sizeof(hl_report)) : NULL;
    cargo->sent_end = ends[HL_BY_FRAME];
    HL_TRY(send_crates(cargo, values, HL_OUT, ends));
    cargo->returned_end = ends[HL_BY_FRAME];
    if (!cargo->sent_end)
        return HL_OK;
    return hl_opencl_check(hl_cl.clEnqueueWriteBuffer(cargo->staging.queue, cargo->frame.memory, false, 0,
                                                      cargo->sent_end, cargo->frame_on_host.data, CL_IN_ORDER),
                           "copying to the device");
}

/* ---- Returning ---- */

/* Mapping is what brings the host's memory up to date, on a driver that kept a copy after all. */
static int refresh(cl_queue queue, cl_mem memory, size_t bytes)
{
    int error;
    void *mapped = hl_cl.clEnqueueMapBuffer(queue, memory, false, CL_MAP_READ, 0, bytes, CL_IN_ORDER, &error);
    return error ? error : hl_cl.clEnqueueUnmapMemObject(queue, memory, mapped, CL_IN_ORDER);
}

hl_status hl_cargo_ask_back(hl_cargo *cargo, const hl_value *values)
{
    cl_queue queue = cargo->staging.queue;
    const size_t at = cargo->returned_start, bytes = cargo->returned_end - at;
    int error = bytes ? hl_cl.clEnqueueReadBuffer(queue, cargo->frame.memory, false, at, bytes,
                                                  cargo->frame_on_host.data + at, CL_IN_ORDER)
                      : CL_SUCCESS;
    for (const hl_crate *crate = cargo->crates; crate < cargo->crates + cargo->count && !error; crate++)
        if (crate->way == HL_IN_PLACE && hl_writes(crate->direction))
            error = refresh(queue, crate->address.memory, values[crate->slot].bytes);
    return hl_opencl_check(error, "copying from the device");
}

bool hl_cargo_returns_by_mailbox(const hl_cargo *cargo)
{
    for (int i = 0; i < cargo->count; i++)
        if (cargo->crates[i].way != HL_BY_MAILBOX && cargo->crates[i].way != HL_BY_FRAME)
            return false;
    return cargo->mailbox.data && cargo->returned_end == cargo->returned_start;
}

hl_status hl_cargo_collect(hl_cargo *cargo, const hl_value *values)
{
    for (const hl_crate *crate = cargo->crates; crate < cargo->crates + cargo->count; crate++) {
        const hl_value *array = &values[crate->slot];
        if (!hl_writes(crate->direction) || crate->way == HL_IN_PLACE || !array->bytes)
            continue;
        cargo->has_written = true;
        cargo->traffic.from_gpu += array->bytes;
        if (crate->way == HL_BY_STAGING)
            HL_TRY(hl_staging_download(&cargo->staging, array->data, crate->own.memory, array->bytes));
        else
            memcpy(array->data, on_host(cargo, crate->way, &crate->address), array->bytes);
    }
    return HL_OK;
}

void hl_cargo_let_go(hl_cargo *cargo)
{
    for (hl_crate *crate = cargo->crates; crate < cargo->crates + cargo->count; crate++)
        if (crate->way == HL_IN_PLACE) {
            hl_opencl_free(crate->address.memory);
            crate->address.memory = NULL;
        }
}
