/* A team is only as fast as its slowest thread, and one that has lost its core to other work stops the rest for a whole
 * time slice. This keeps account of such waits, and says when a smaller team would do better. It reads no clock. */
#ifndef HL_POOL_CROWDING_H
#define HL_POOL_CROWDING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros. */
typedef struct hl_crowding {
    int64_t hold_ns;
    _Atomic int64_t debt_ns;
    atomic_int room;          /* the largest team; 0 once the crowd is long gone */
    _Atomic int64_t until_ns; /* when one twice as large is tried */
} hl_crowding;

typedef struct hl_call_times {
    int team;
    int64_t began_ns, ended_ns;
    int64_t lost_ns; /* waiting for threads that were not running */
    int stalls;      /* waits in which some was lost */
} hl_call_times;

/* Calls that lose nothing need only be noted while `debt_ns` or `room` is set. */
void hl_crowding_note(hl_crowding *crowding, hl_call_times call);
void hl_crowding_forget(hl_crowding *crowding);

/* Any thread may ask these. */
bool hl_crowding_is_felt(const hl_crowding *crowding);
int hl_crowding_room(const hl_crowding *crowding, int team, int64_t now_ns);

#endif
