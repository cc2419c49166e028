#include "cuda/cut.h"

#include "base/error.h"
#include "codec/codec.h"

#include <math.h>
#include <sys/param.h>

enum {
    KIB = 1024,
    ROOM_UNIT = 128,
    CHUNK_BYTES = 32 * KIB, /* of all its windows together, without their halos */
    LONG_CHUNK_BYTES = 512 * KIB,
    FEWEST_TRIPS = 16, /* worth a long chunk, so that a block's warps have work */
    HALO_SHARE = 4,    /* likewise, a chunk brings this many new bytes for each that it repeats */

    /* The staging memory holds at least two copies of a window on the host and two on the device, and usually more. */
    FEWEST_COPIES = 5,
    USUAL_COPIES = 16,
    MAX_BUFFER_BYTES = 1 << 30,
};

static size_t clip(__int128 offset, size_t bytes)
{
    return offset < 0 ? 0 : offset > (__int128)bytes ? bytes : (size_t)offset;
}

hl_span hl_cut_window(const hl_stride *stride, int64_t first, int64_t trips, size_t bytes)
{
    const __int128 start = stride->start + (__int128)first * stride->stride;
    const size_t offset = clip(start, bytes);
    return (hl_span){offset, clip(start + (__int128)(trips - 1) * stride->stride + stride->width, bytes) - offset};
}

size_t hl_cut_element_bytes(const hl_program *program, int slot)
{
    if (slot >= program->unit->param_count)
        return sizeof(float); /* a group of arrays that overlap */
    const hl_param *param = &program->unit->params[slot].about;
    const hl_type type = param->field_count ? param->fields[0].type : param->type;
    const size_t bytes = type == HL_C64 ? sizeof(float) : hl_type_size(type);
    return MIN(MAX(bytes, 1), sizeof(double));
}

size_t hl_cut_usual_bytes(const hl_program *program, hl_cutter cutter)
{
    const size_t bytes = MIN((size_t)ldexp(CHUNK_BYTES, cutter.doublings), cutter.staging_bytes / USUAL_COPIES);
    const size_t padding = 3 * (size_t)ROOM_UNIT * (size_t)program->chunking.stream_count;
    return hl_codec_bound(bytes + bytes / HALO_SHARE) + padding;
}

static int64_t choose_trips(const hl_cut *cut, int streams, hl_cutter cutter)
{
    double step = 0, halo = 0;
    for (int i = 0; i < streams; i++) {
        step += (double)cut->strides[i].stride;
        halo += (double)MAX(cut->strides[i].width - cut->strides[i].stride, 0);
    }
    const double wanted = ldexp(fmax(CHUNK_BYTES, fmax(FEWEST_TRIPS * step, HALO_SHARE * halo)), cutter.doublings);
    const double fitting =
        fmin(wanted, fmin(LONG_CHUNK_BYTES, (double)cutter.staging_bytes / USUAL_COPIES)) / fmax(step, 1);
    /* A power of two divides evenly among a block's threads. */
    const int64_t full = (int64_t)1 << ilogb(fmax(fitting, 1)), share = (cut->trips - 1) / cutter.blocks + 1;
    return MIN(full, share);
}

hl_status hl_cut_loop(const hl_program *program, const hl_value *values, hl_cutter cutter, hl_cut *cut)
{
    const hl_chunking *chunking = &program->chunking;
    *cut = (hl_cut){.chunk_trips = 1, .strides = cut->strides};
    bool known = ir_evaluate(chunking->trips, values, 1, &cut->trips);
    if (known && cut->trips <= 0)
        return HL_OK;
    for (int i = 0; known && i < chunking->stream_count; i++) {
        const hl_stream *stream = &chunking->streams[i];
        hl_stride *s = &cut->strides[i];
        known = ir_evaluate(stream->start, values, 1, &s->start) &&
                ir_evaluate(stream->stride, values, 1, &s->stride) && ir_evaluate(stream->width, values, 1, &s->width);
        s->stride = MAX(s->stride, 0);
        s->width = MAX(s->width, 0);
    }
    if (!known)
        return hl_fail(HL_ERROR_ROUTE, "the ranges of %s's loop overflow, so it cannot be cut into chunks",
                       program->unit->name);

    cut->chunk_trips = choose_trips(cut, chunking->stream_count, cutter);
    cut->chunks = (cut->trips - 1) / cut->chunk_trips + 1;
    for (int i = 0; i < chunking->stream_count; i++) {
        const int slot = chunking->streams[i].slot;
        hl_stride *s = &cut->strides[i];
        const size_t longest =
            hl_cut_window(&(hl_stride){0, s->stride, s->width}, 0, cut->chunk_trips, values[slot].bytes).bytes;
        s->at = cut->buffer_bytes;
        cut->buffer_bytes += hl_round_up(hl_codec_bound(MIN(longest, MAX_BUFFER_BYTES)) + 15, ROOM_UNIT);
        if (cut->buffer_bytes > MIN(cutter.staging_bytes / FEWEST_COPIES, MAX_BUFFER_BYTES))
            return hl_fail(HL_ERROR_ROUTE,
                           "a chunk of %s needs %zu bytes of '%s', too many for %zu bytes of staging memory",
                           program->unit->name, longest, program->slots[slot].name, cutter.staging_bytes);
    }
    return HL_OK;
}
