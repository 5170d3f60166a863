// The kernels of a plan, as they are launched.
#ifndef GRADCC_BACKEND_CUDA_LAUNCHES_H
#define GRADCC_BACKEND_CUDA_LAUNCHES_H

#include "backend/cuda/algorithms.h"

typedef struct {
    const void *memory; // a Buffer or a Tensor
    int64_t offset;
} Slot;

typedef struct Launch {
    const Kernel *kernel;
    int number;              // from 1
    LIST(Lowering *) stages; // a chain's in order; else as they take blocks
    int variants;
    int64_t blocks[MOST_VARIANTS];
    int64_t shared_bytes, block_bytes; // a chain's own values lie in one or the other

    // Launches that differ only in where their memory lies run the first one's kernel.
    const struct Launch *original; // null for that one
    bool takes_offsets;            // of its slots, as an argument
    LIST(Slot) slots;
} Launch;

typedef LIST(Launch *) LaunchList;

// Gives a large stage a kernel to itself and some small ones. A map that shared a product's launch
// would have too few threads on a multiprocessor to keep memory busy. It goes before lowering.
void separate_large_stages(Plan *plan, bool fuse);
// `lowerings` is by position, and the plan's memory is planned.
LaunchList plan_launches(Session *session, const Plan *plan, Lowering *lowerings);
// -1 if the launch has none for it.
int slot_of_memory(const Launch *launch, const void *memory);

#endif
