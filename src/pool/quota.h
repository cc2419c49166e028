#ifndef HL_POOL_QUOTA_H
#define HL_POOL_QUOTA_H

/* How many processors' worth of time a process's control groups allow, or infinity. `membership` is a file such as
 * /proc/self/cgroup, and `mount` a folder such as /sys/fs/cgroup. */
double hl_quota_read(const char *membership, const char *mount);

#endif
