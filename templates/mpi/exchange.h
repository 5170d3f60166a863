// Sums a step's buckets over the ranks while the step goes on: exchange.c with MPI on the CPU, or
// exchange.cpp with NCCL on GPUs.
#ifndef GRADCC_MPI_EXCHANGE_H
#define GRADCC_MPI_EXCHANGE_H

#include "runtime/core/model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    size_t offset; // bytes into the workspace
    size_t floats;
    int after, before; // the kernel that completes it, and the first that needs its totals
} GcBucket;

// In the order in which they are completed. The emitted buckets.c defines them.
extern const GcBucket gc_buckets[];
extern const int gc_bucket_count;

// All ranks call both. `local_rank` counts those on this machine.
bool gc_exchange_open(GcRanks *ranks, int local_rank, GcError *error);
bool gc_exchange_close(GcError *error);

#ifdef __cplusplus
}
#endif

#endif
