/* The primitives on the CPU. HL_ALONE is 1 for the serial route. */
struct hl_value {
    union {
        unsigned long long bits;
        char *data;
    };
    unsigned long long bytes;
};

#define HL_FUNCTION static inline __attribute__((always_inline))
#define HL_TABLE static const
#define HL_BITS(slot) (hl_self->values[slot].bits)
#define HL_DATA(slot) (hl_self->values[slot].data)
#define HL_BYTES(slot) (hl_self->values[slot].bytes)
#define HL_ARENA ((char *)__builtin_assume_aligned(hl_self->arena, 128))
#define HL_THREAD (HL_ALONE ? 0 : hl_self->thread)
#define HL_TEAM (HL_ALONE ? 1 : hl_self->team)
#define HL_TILES (HL_ALONE ? 1 : hl_self->tiles)
#define hl_is_late(self) (hl_nanoseconds() >= *(self)->due)

HL_FUNCTION int hl_barrier(hl_member *hl_self)
{
    return HL_TEAM == 1 ? hl_self->fault : hl_self->barrier(hl_self);
}

HL_FUNCTION void hl_fault(hl_member *hl_self, int fault)
{
    if (HL_TEAM > 1)
        hl_self->report(fault);
    else if (!hl_self->fault)
        hl_self->fault = fault;
}

HL_FUNCTION void hl_body(hl_member *hl_self);

__attribute__((visibility("default"))) void hl_cpu_entry(hl_member *__restrict hl_self)
{
    hl_body(hl_self);
}
