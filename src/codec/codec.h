/* Lossless compression that takes the place of a copy. prelude/format.h describes the bytes, and prelude/device.h reads
 * and writes them on a GPU. */
#ifndef HL_CODEC_CODEC_H
#define HL_CODEC_CODEC_H

#include <stddef.h>

/* One implementation. All give the same bytes.
 *
 * `bytes` is the plain length: any number below 2 GiB. `element_bytes` is 1, 2, 4 or 8, and affects only how well the
 * data shrinks. Plain data may have any address; packed data is aligned to 64 bytes. Each function writes past the
 * caches where it can, and ends with a fence, so that a release store may publish its output. */
typedef struct hl_codec {
    const char *name;
    /* Returns the packed length: a multiple of 64, and at most hl_codec_bound(bytes). */
    size_t (*encode)(void *packed, const void *plain, size_t bytes, int element_bytes);
    void (*decode)(void *plain, const void *packed, size_t bytes, int element_bytes);
    /* A plain copy between any addresses. */
    void (*copy)(void *to, const void *from, size_t bytes);
} hl_codec;

/* The implementations that this processor can run, from the fastest at 0. NULL after the last. */
const hl_codec *hl_codec_get(int rank);

/* Room for any data of this length: at most 0.6% and 192 bytes more. A multiple of 64. */
size_t hl_codec_bound(size_t bytes);

/* Text for NVRTC, to follow cuda/prelude/hardware.h in this order. */
extern const char hl_codec_format_text[], hl_codec_device_text[];

#endif
