/* Deadlines for code that cannot read a clock: one thread raises a flag for each call that is late. */
#ifndef HL_BASE_ALARM_H
#define HL_BASE_ALARM_H

#include "hotloop.h"

#include <stdatomic.h>

/* It starts as zeros, and may be closed as such. */
typedef struct hl_alarm {
    _Atomic int64_t due; /* negated once the call is over */
    unsigned *flag;
    bool is_open;
    struct hl_alarm *next;
} hl_alarm;

hl_status hl_alarm_open(hl_alarm *alarm);
void hl_alarm_close(hl_alarm *alarm);

/* Clears `flag`, which becomes 1 after this long unless hl_alarm_stop has returned. While calls keep coming, neither
 * takes a lock. */
hl_status hl_alarm_set(hl_alarm *alarm, int64_t nanoseconds, unsigned *flag);
void hl_alarm_stop(hl_alarm *alarm);

#endif
