/* What the host and the kernel agree on. Both compile this file.
 *
 * A call is a frame: [header | in | in-out | out], each part padded to 16 bytes. The request is a prefix of the frame
 * and the reply a suffix. Both cross the link through mapped host memory, in pieces, and in one of two ways.
 *
 * Eager bytes go into a buffer that the host has filled with HL_BLANK. The reader polls the bytes themselves and takes
 * each 8-byte word once it differs, which saves a flag's trip across the link. There are three such buffers each way,
 * so that the host can blank one while the second is in use and the kernel may already be watching the third.
 *
 * The rest of a long message, and any eager word that really is HL_BLANK, waits for its piece's flag, into
 * which the writer releases the call's number. */
#ifndef HL_CUDA_PROTOCOL_H
#define HL_CUDA_PROTOCOL_H

/* A NaN whether it is read as a double or as two floats. */
#define HL_BLANK 0xfffb5a3cfffb5a3cULL
#define HL_TURNS 3

/* Calls and relays count on from here, so that every handle soon passes 32 bits. A multiple of HL_TURNS and of 16. */
#define HL_FIRST_COUNT 0xffffffc0u

/* A message longer than `limit` sends only its first piece eagerly, because blanking costs as much as copying. */
#define HL_EAGER_PART(bytes, limit, piece) ((bytes) <= (limit) ? (bytes) : (piece))

/* The first scout polls the request itself. Each of the others has a copy of its watched bytes, this far into `copies`.
 */
#define HL_COPY_AT(scout, turn, watched_bytes) \
    ((((scout)-1) * HL_TURNS + (turn)) * (((watched_bytes) + 127) / 128 * 128))

/* The header's first word: three multiples of 16 that are less than the limit. It is never HL_BLANK or 0. */
#define HL_OUTLINE_LIMIT (1 << 24)
#define HL_OUTLINE(request_bytes, reply_at, reply_bytes) \
    ((request_bytes) >> 4 | (reply_at) >> 4 << 20 | (reply_bytes) >> 4 << 40)
#define HL_OUTLINE_BITS 60
#define HL_REQUEST_BYTES(outline) ((unsigned)((outline)&0xfffff) << 4)
#define HL_REPLY_AT(outline) ((unsigned)((outline) >> 20 & 0xfffff) << 4)
#define HL_REPLY_BYTES(outline) ((unsigned)((outline) >> 40) << 4)

/* Where a frame lives on the device. */
#define HL_IN_GLOBAL 0
#define HL_IN_SHARED 1      /* one block, and all of it in that block's shared memory */
#define HL_IN_RELAYED 2     /* every block has a copy of the request in its shared memory; the rest is global */
#define HL_IN_FIRST_BLOCK 3 /* likewise, but the rest is in shared memory too, and only the first block uses it */

/* The start of each block's shared memory is the kernel's own. */
#define HL_OWN_SHARED_BYTES 128

typedef struct hl_line {
    unsigned long long word, padding[15];
} hl_line;

/* In mapped memory. */
typedef struct hl_signals {
    hl_line stop;    /* from the host: while it is set, a lease serves at most the request that it finds */
    hl_line verdict; /* from the kernel, in place of a reply that is empty or failed: 1 + the fault's number */
    hl_line phase;   /* from the kernel: twice the leases that have ended, plus 1 while one runs */
} hl_signals;

/* Device memory that starts as zeros and passes from each lease to the next. */
typedef struct hl_control {
    hl_line arrivals[2]; /* at even and odd barriers */
    hl_line fault;
    hl_line announced;
    hl_line noticed;                    /* 1 + the latest parcel that a block has opened */
    hl_line failed_chunks;              /* the end of the last leg of chunks in which a check failed */
    unsigned long long served, relayed; /* since HL_FIRST_COUNT */
    unsigned long long ended, turn_at, seen[2], parity, padding[9];
} hl_control;

/* The kernel's parameter begins with this, and goes on with the address of each bound array. */
#define HL_LAUNCH_FIELDS(pointer)                                                                          \
    pointer signals, request_flags, reply_flags, requests, replies, copies; /* mapped */                   \
    pointer notices, slots;                                                 /* mapped too: see parcel.h */ \
    pointer control, relay, kept, frame, arena, buffers;                    /* on the device */            \
    unsigned long long lease_ns, deadline_ns;

#endif
