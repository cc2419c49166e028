/* The tests run on the machine's default OpenCL device, which they disguise, and watch the calls to its driver. */
#ifndef TESTS_OPENCL_SUPPORT_H
#define TESTS_OPENCL_SUPPORT_H

#include "api/support.h"
#include "opencl/device.h"

/* What the route believes about the device. Each test starts with the truth. */
extern hl_opencl_device *device;

typedef struct driver_calls {
    int compilations, launches, waits, copies, allocations;
    int live_buffers;
    bool refuses_binaries;

    /* If not 0, the n-th allocation, copy or launch from now fails. */
    int countdown;
} driver_calls;

extern driver_calls calls;

/* False, after saying why, if there is no device. */
bool watch_driver(void);

/* cmocka fixtures. The second checks that no buffer is left. */
int start_test(void **state);
int end_test(void **state);
#define WATCHED(test) cmocka_unit_test_setup_teardown(test, start_test, end_test)

/* Makes a discrete GPU of it: one with no mailbox, one with shared virtual memory, or one with NVIDIA's extension. */
typedef enum disguise { PLAIN_CARD, CARD_WITH_SVM, NVIDIA_CARD, DISGUISES } disguise;
void wear(disguise which);

#endif
