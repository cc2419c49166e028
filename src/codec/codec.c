#include "codec/codec.h"

#include "codec/prelude/format.h"

extern const hl_codec hl_codec_avx512, hl_codec_avx2, hl_codec_portable;

const hl_codec *hl_codec_get(int rank)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
        if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
            __builtin_cpu_supports("avx512vl") && rank-- == 0)
            return &hl_codec_avx512;
        if (__builtin_cpu_supports("avx2") && rank-- == 0)
            return &hl_codec_avx2;
    }
#endif
    return rank == 0 ? &hl_codec_portable : NULL;
}

/* Whatever the tail, so that the room for one length does for all shorter ones. */
size_t hl_codec_bound(size_t bytes)
{
    return hl_codec_rows_at(bytes | (HL_ROW_BYTES - 1)) + bytes / HL_ROW_BYTES * HL_ROW_BYTES;
}
