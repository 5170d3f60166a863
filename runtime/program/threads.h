// How many threads to run when the user has not said.
#ifndef GRADCC_RUNTIME_PROGRAM_THREADS_H
#define GRADCC_RUNTIME_PROGRAM_THREADS_H

#include "runtime/core/model.h"

// The whole CPUs that the tightest quota on a process's cgroups allows, and at least 1; INT_MAX
// if there is none. The paths are normally /proc/self/cgroup and /sys/fs/cgroup.
int gc_cgroup_cpus(const char *membership, const char *mount);

// OMP_NUM_THREADS if it is set; otherwise what affinity and the cgroup quota allow.
int gc_available_threads(void);

// As many of those as the model can keep busy.
int gc_default_threads(const GcModel *model);

#endif
