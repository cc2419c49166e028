#include "pool/cores.h"

#include "base/fork.h"
#include "pool/quota.h"

#include <hwloc.h>
#include <pthread.h>
#include <sys/param.h>

static hl_cores found;

static void add_processor(int number)
{
    if (number < 0 || number >= CPU_SETSIZE || CPU_ISSET(number, &found.allowed))
        return;
    CPU_SET(number, &found.allowed);
    if (found.processors < HL_MAX_TEAM)
        found.order[found.processors++] = number;
}

static void list_processors(hwloc_topology_t topology, hwloc_bitmap_t allowed)
{
    if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_PROCESS) != 0)
        hwloc_bitmap_fill(allowed);
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_allowed_cpuset(topology));
    const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_depth(topology, depth, core));) {
        int number = hwloc_bitmap_first(core->cpuset);
        while (number >= 0 && !hwloc_bitmap_isset(allowed, (unsigned)number))
            number = hwloc_bitmap_next(core->cpuset, number);
        add_processor(number);
        for (int each = number; each >= 0 && each < CPU_SETSIZE; each = hwloc_bitmap_next(core->cpuset, each))
            found.first_of_core[each] = (short)number;
    }
    found.cores = found.processors;
    for (int number = hwloc_bitmap_first(allowed); number >= 0; number = hwloc_bitmap_next(allowed, number))
        add_processor(number);
}

static bool load_cores_only(hwloc_topology_t topology)
{
    /* The x86 component would move the calling thread to every processor in turn. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
    return hwloc_topology_load(topology) == 0;
}

static void discover(void)
{
    /* hwloc takes a lock, and may load plug-ins. A child that is forked just after this runs it again. */
    hl_forks_hold();
    found = (hl_cores){0};
    hwloc_topology_t topology;
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    if (allowed && hwloc_topology_init(&topology) == 0) {
        if (load_cores_only(topology))
            list_processors(topology, allowed);
        hwloc_topology_destroy(topology);
    }
    hwloc_bitmap_free(allowed);
    if (found.cores == 0)
        found.cores = found.processors = 1;
    /* Threads that spin past a quota use it up early, and then all are stopped until the period ends. */
    const double quota = hl_quota_read("/proc/self/cgroup", "/sys/fs/cgroup");
    found.is_rationed = quota < found.processors;
    if (found.is_rationed) {
        found.processors = MAX((int)quota, 1);
        found.cores = MIN(found.cores, found.processors);
    }
    hl_forks_release();
}

const hl_cores *hl_cores_get(void)
{
    static pthread_once_t discovered = PTHREAD_ONCE_INIT;
    pthread_once(&discovered, discover);
    return &found;
}

int hl_cores_home(const hl_cores *machine, int thread, int team, int caller)
{
    /* The scheduler finds idle cores well while there are many. On a nearly full machine it stops looking, and leaves
     * two threads on one core, which doubles the time of every call. */
    if (machine->is_rationed || 2 * team <= machine->cores || team > machine->processors || caller < 0 ||
        caller >= CPU_SETSIZE)
        return -1;
    const int taken = team <= machine->cores ? machine->first_of_core[caller] : caller;
    return machine->order[machine->order[thread] == taken ? 0 : thread];
}

bool hl_cores_move_to(int processor)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    const bool arrived = sched_setaffinity(0, sizeof only, &only) == 0 && sched_getcpu() == processor;
    sched_setaffinity(0, sizeof found.allowed, &found.allowed);
    return arrived;
}
