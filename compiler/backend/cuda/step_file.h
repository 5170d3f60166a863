// step.cu and evaluate.cu: a plan's routines, its kernels, and the table that launches them.
#ifndef GRADCC_BACKEND_CUDA_STEP_FILE_H
#define GRADCC_BACKEND_CUDA_STEP_FILE_H

#include "backend/cuda/algorithms.h"

// A kernel of the plan, as it is launched.
typedef struct {
    const Kernel *kernel;
    LIST(Lowering *) stages; // a chain's in order; else as they take blocks
    int variants;
    int64_t blocks[MOST_VARIANTS];
    int64_t shared_bytes, block_bytes; // a chain's own values lie in one or the other
} Launch;

typedef struct {
    const Program *program;
    const Plan *plan; // with its memory planned
    LIST(Launch) launches;
    int64_t fixed_workspace_bytes;
    bool training;
} CudaFile;

const char *print_cuda_file(Arena *arena, const CudaFile *file);

#endif
