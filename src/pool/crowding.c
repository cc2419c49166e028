#include "pool/crowding.h"

#include <sys/param.h>

enum {
    /* So that it takes several stalls close together, and no single hiccup, to halve a team. */
    STALL_NS = 3000000,
    MOST_DEBT_NS = 8000000,

    WORK_FOR_A_LOSS = 3, /* the work that makes up for a loss */
    HOLD_FOR_A_LOSS = 16,
    LONGEST_DOUBLED_HOLD_NS = 2000000000,
    PROBATION_NS = 100000000
};

static void shrink(hl_crowding *c, hl_call_times call)
{
    const bool was_retry = c->room && call.began_ns >= c->until_ns;
    const int64_t usual_ns = was_retry ? MIN(2 * c->hold_ns, LONGEST_DOUBLED_HOLD_NS) : c->hold_ns;
    c->hold_ns = MAX(usual_ns, HOLD_FOR_A_LOSS * c->debt_ns);
    c->room = call.team / 2;
    c->until_ns = call.ended_ns + c->hold_ns;
    c->debt_ns = 0;
}

static void grow(hl_crowding *c, hl_call_times call)
{
    if (call.team < 2 * c->room) {
        hl_crowding_forget(c);
        return;
    }
    c->room = call.team;
    c->until_ns = call.ended_ns;
}

void hl_crowding_note(hl_crowding *crowding, hl_call_times call)
{
    const int64_t worked_ns = call.ended_ns - call.began_ns - call.lost_ns;
    const int64_t owed_ns = MIN(call.lost_ns, (int64_t)call.stalls * STALL_NS) - worked_ns / WORK_FOR_A_LOSS;
    crowding->debt_ns = MAX(crowding->debt_ns + owed_ns, 0);
    if (crowding->debt_ns > MOST_DEBT_NS)
        shrink(crowding, call);
    else if (crowding->room && !crowding->debt_ns && call.ended_ns > crowding->until_ns + PROBATION_NS)
        grow(crowding, call);
}

void hl_crowding_forget(hl_crowding *crowding)
{
    crowding->room = 0;
    crowding->until_ns = crowding->debt_ns = crowding->hold_ns = 0;
}

bool hl_crowding_is_felt(const hl_crowding *crowding)
{
    return crowding->debt_ns > STALL_NS || crowding->room;
}

int hl_crowding_room(const hl_crowding *crowding, int team, int64_t now_ns)
{
    const int room = crowding->room;
    return room ? MIN(now_ns < crowding->until_ns ? room : 2 * room, team) : team;
}
