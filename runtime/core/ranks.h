// What the runtime and a step ask of the processes that share a run. templates/mpi provides it.
#ifndef GRADCC_RUNTIME_CORE_RANKS_H
#define GRADCC_RUNTIME_CORE_RANKS_H

#include "runtime/core/error.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { GC_SUM_REALS, GC_LARGEST_REALS, GC_SUM_COUNTS } GcReduction; // double, or int64_t

// A call that can't return a failure ends the whole job instead.
typedef struct {
    int rank, count;
    void (*reduce)(void *values, int count, GcReduction how); // in place, on every rank
    void (*broadcast)(void *bytes, size_t size, int from);
    // A GPU's host calls this once it has queued a launch of the step on `stream`. They count
    // from 1.
    bool (*after_launch)(int launch, char *workspace, void *stream, GcError *error);
} GcRanks;

// A CPU's step calls this between kernels, which count from 1, on the thread that called the step.
void gc_exchange_after(int kernel, char *workspace);

#ifdef __cplusplus
}
#endif

#endif
