// step.c and evaluate.c: a plan's routines, its kernels, and the function that runs them in order.
#ifndef GRADCC_BACKEND_CPU_STEP_FILE_H
#define GRADCC_BACKEND_CPU_STEP_FILE_H

#include "backend/backend.h"
#include "backend/cpu/ownership.h"

// Kernels read whole vectors and tiles past the end of a buffer, so memory ends with this much
// room.
enum { OVERREAD_BYTES = 2048 };

typedef struct {
    const Program *program;
    const CpuTarget *cpu;
    const Plan *plan;    // with its memory planned
    Lowering *lowerings; // by stage position
    Ownership ownership;
    int64_t thread_bytes;
    bool training, in_parts;
} StepFile;

// Adds the file, and any that compile its other parts. For the training step, sets the outline.
void add_step_files(Arena *arena, const StepFile *file, Emitted *emitted);

#endif
