/* The kernel: one step of a call. The host queues steps ahead, so those that come after the last do nothing. */
#define HL_NUMBER_PARAMETER(slot) , ulong bits_##slot
#define HL_SIZE_PARAMETER(slot) , ulong bytes_##slot
#define HL_INPUT_PARAMETER(slot) , __global const char *restrict data_##slot, ulong at_##slot
#define HL_OUTPUT_PARAMETER(slot) , __global char *data_##slot, ulong at_##slot
#define HL_SLOT_PARAMETERS          \
    HL_NUMBERS(HL_NUMBER_PARAMETER) \
    HL_SIZES(HL_SIZE_PARAMETER) HL_INPUTS(HL_INPUT_PARAMETER) HL_OUTPUTS(HL_OUTPUT_PARAMETER)

#define HL_STEPS_A_LOOK 16

#define HL_TAKE_NUMBER(slot) self.bits_##slot = bits_##slot;
#define HL_TAKE_SIZE(slot) self.bytes_##slot = bytes_##slot;
#define HL_TAKE_ARRAY(slot)                                      \
    self.data_##slot = (__global char *)data_##slot + at_##slot; \
    addresses += (size_t)data_##slot;

__kernel __attribute__((reqd_work_group_size(HL_THREADS, 1, 1))) void
hl_step(uint step, __global hl_baton *batons, __global char *arena, __global const char *restrict tables,
        __global char *report, ulong report_at HL_SLOT_PARAMETERS)
{
    __local ulong cells[HL_THREADS + HL_COLUMNS];
    __local uint failed;
    ulong addresses = (size_t)arena + (size_t)tables;
    hl_member self;
    HL_NUMBERS(HL_TAKE_NUMBER)
    HL_SIZES(HL_TAKE_SIZE)
    HL_INPUTS(HL_TAKE_ARRAY)
    HL_OUTPUTS(HL_TAKE_ARRAY)
    self.arena = arena;
    self.tables = (__global char *)tables;
    self.report = (__global hl_report *)(report + report_at);
    self.cells = cells;
    self.failed = &failed;
    self.side = step % 2;
    self.next = batons + 1 - self.side;
    self.resume = self.pause = 0;
    const bool leads = get_global_id(0) == 0;

#if HL_IN_STEPS
    bool runs = true;
    if (HL_IS_STRAIGHT && !HL_MAY_FAULT && !HL_KEEPS_ADDRESSES) {
        self.resume = step; /* which saves every group a wait for memory; the host queues no step too many */
    } else if (step > 0) {
        const hl_baton last = batons[self.side];
        self.resume = last.fault ? 0 : last.pause;
        /* OpenCL lets a driver move a buffer between two launches, which would leave saved pointers behind. */
        const bool moved = HL_KEEPS_ADDRESSES && self.resume && last.addresses != addresses;
        if (moved && leads)
            hl_fault(&self, HL_BUFFER_MOVED);
        /* A step starts every thread's count of operations afresh, so short steps might never look. */
        if (HL_WATCHES_CLOCK && leads && self.resume && step % HL_STEPS_A_LOOK == 0 && hl_is_late(&self))
            hl_fault(&self, HL_LATE_BETWEEN_STEPS);
        runs = self.resume && !moved;
    }
    if (runs)
        hl_body(&self);
    if (leads) {
        self.next->addresses = addresses;
        self.next->pause = self.pause;
        if (runs && !self.pause)
            self.report->steps = step + 1;
    }
#else
    if (HL_FAULTS_IN_GROUP) {
        if (leads)
            failed = 0;
        hl_group_barrier(CLK_LOCAL_MEM_FENCE);
    }
    hl_body(&self);
#if HL_SIGNALS
    /* Pairs with the acquire in sees_signal(). OpenCL C 1.2 has no fence that is sure to reach the host. */
    hl_group_barrier(CLK_GLOBAL_MEM_FENCE);
    if (leads) {
#if HL_PTX
        asm volatile("membar.sys;" ::: "memory");
#else
        mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
        *(volatile __global unsigned *)&self.report->steps = 1;
    }
#endif
#endif
}
