// step.c and evaluate.c: a plan's routines, its kernels, and the function that runs them in order.
#ifndef GRADCC_BACKEND_CPU_STEP_FILE_H
#define GRADCC_BACKEND_CPU_STEP_FILE_H

#include "backend/cpu/algorithms.h"
#include "backend/outline.h"

// Kernels read whole vectors and tiles past the end of a buffer, so memory ends with this much
// room.
enum { OVERREAD_BYTES = 2048 };

typedef struct {
    const Program *program;
    const CpuTarget *cpu;
    const Plan *plan;    // with its memory planned
    Lowering *lowerings; // by stage position
    int64_t thread_bytes;
    bool training;
} StepFile;

const char *print_step_file(Arena *arena, const StepFile *file, Outline *outline);

#endif
