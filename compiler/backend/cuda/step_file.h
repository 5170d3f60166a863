// step.cu and evaluate.cu: a plan's routines, its kernels, and the table that launches them.
#ifndef GRADCC_BACKEND_CUDA_STEP_FILE_H
#define GRADCC_BACKEND_CUDA_STEP_FILE_H

#include "backend/cuda/launches.h"

typedef struct {
    const Program *program;
    const Plan *plan; // with its memory planned
    LaunchList launches;
    int64_t fixed_workspace_bytes;
    bool training;
} CudaFile;

const char *print_cuda_file(Arena *arena, const CudaFile *file, Outline *outline);

#endif
