/* The host's side of prelude/protocol.h. It makes no driver call. */
#ifndef HL_CUDA_MAILBOX_H
#define HL_CUDA_MAILBOX_H

#include "cuda/layout.h"
#include "cuda/prelude/protocol.h"

/* A request or a reply. Its first `eager_bytes` are at `eager`, and the others at their own offsets from `rest`. */
typedef struct hl_message {
    char *eager, *rest;
    size_t eager_bytes, bytes;
} hl_message;

typedef struct hl_mailbox {
    hl_signals *signals;
    hl_line *request_flags, *reply_flags;
    char *requests, *replies, *copies;
    size_t piece_bytes, eager_bytes, watched_bytes;
    int scouts;

    uint64_t call; /* the number of the last one begun */
    hl_message request, reply, old_request, old_reply;
    size_t at, piece, piece_end; /* how far the request, and then the reply, has got */

    /* Called now and then while the kernel keeps the host waiting. A failure ends the wait. */
    hl_status (*tend)(void *context, int64_t waited_ns);
    void *context;
} hl_mailbox;

size_t hl_mailbox_bytes(const hl_layout *layout);

/* `memory` is mapped, and aligned to 128 bytes. */
void hl_mailbox_init(hl_mailbox *mailbox, const hl_layout *layout, void *memory);

/* A call is begin, a put for each part of the request, end, tidy, await, and a get for each part of the reply.
 * Each part is padded to 16 bytes, and the request is cut short or padded to `request_bytes`. */
void hl_mailbox_begin(hl_mailbox *mailbox, size_t request_bytes, size_t reply_bytes);
void hl_mailbox_put(hl_mailbox *mailbox, const void *from, size_t bytes);
void hl_mailbox_end(hl_mailbox *mailbox);

/* Blanks the buffers of the call before, while the kernel works. */
void hl_mailbox_tidy(hl_mailbox *mailbox);

/* Waits until the kernel has finished the call. `fault` is 0 if the reply may be read, or the check that failed. */
hl_status hl_mailbox_await(hl_mailbox *mailbox, uint64_t *fault);
hl_status hl_mailbox_get(hl_mailbox *mailbox, void *to, size_t bytes);

#endif
