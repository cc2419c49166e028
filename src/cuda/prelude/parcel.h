/* How large arrays cross the link. Both the host and the kernel compile this file.
 *
 * A call's large arrays are cut into parcels, in three legs: uploads into the frame, chunks of the chunked loop, and
 * downloads from the frame. Parcels are numbered on from call to call, and parcel p belongs to block p % HL_TAKERS.
 *
 * A host thread takes the next parcel, puts it in a free slot of its own in the ring, and posts a notice that names the
 * slot. The block waits for that notice, moves the parcel's windows, and raises the slot's flag. Parcels are posted in
 * order, so a block never has more notices waiting than there are slots. */
#ifndef HL_CUDA_PARCEL_H
#define HL_CUDA_PARCEL_H

/* Words of the frame's header: where the legs start and end. */
#define HL_UPLOADS_WORD 1
#define HL_CHUNKS_WORD 2
#define HL_DOWNLOADS_WORD 3
#define HL_END_WORD 4

#define HL_SLOT_BITS 10
#define HL_NOTICE(parcel, slot) (((parcel) + 1) << HL_SLOT_BITS | (slot))
#define HL_NOTICE_AT(parcel, takers, slots) ((parcel) % (takers) * (slots) + (parcel) / (takers) % (slots))

/* In place of every notice, once the host has given up. */
#define HL_CANCELLED (~0ull)

/* Some bytes of one array. Each copy of them is aligned as they are in the array, up to 16. */
typedef struct hl_window {
    unsigned long long from, to;  /* their mapped address for each way that they go, or 0 */
    unsigned long long at, bytes; /* in the frame, or in the block's buffer */
    unsigned long long offset;    /* in the array */

    /* Packed bytes start on a line, and are for elements of this size. */
    unsigned long long element_bytes;
    unsigned long long packed_from; /* their length at `from`, or 0 if those are plain */
    unsigned long long packed_to;   /* not 0 asks the kernel to pack what it sends, and to leave the length here */
} hl_window;

/* A slot holds a line for its flag, which is 1 + the last parcel done; then this, its windows, and their bytes. */
typedef struct hl_parcel {
    unsigned long long first, trips;
} hl_parcel;

#endif
