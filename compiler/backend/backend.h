// Program to source files.
#ifndef GRADCC_BACKEND_BACKEND_H
#define GRADCC_BACKEND_BACKEND_H

#include "backend/cpu/target.h"
#include "backend/outline.h"

// The simulator runs the very files that nvcc compiles: only the driver tells those two apart.
typedef enum { TARGET_CPU, TARGET_CUDA, TARGET_CUDA_SIM } Target;

typedef enum {
    PRECISION_DEFAULT, // PyTorch's: on a GPU, TF32 for convolutions and fp32 for the rest
    PRECISION_FP32,
    PRECISION_TF32, // matrix products too
    PRECISION_BF16, // the operands of both; weights, sums and the loss stay fp32
} Precision;

typedef struct {
    Target target;
    Precision precision;
    int arch; // 90 for sm_90; 0 for sm_80 and all that is later
    CpuTarget cpu;
    bool no_fuse;
    bool mpi;
    bool in_parts;     // a large step.c comes with step_2.c and so on, to compile in parallel
    bool no_reuse;     // every buffer gets memory of its own; for tests
    bool rotate_tiles; // CUDA's products take the table's tiles in turn, fit or not; for tests
    // For the passes' context; both may be null.
    void (*observe)(void *observer, const char *pass, const Graph *graph, bool training);
    void *observer;
} BackendOptions;

typedef struct {
    const char *path; // inside the emitted folder
    const char *text;
} EmittedFile;

typedef struct {
    // model.c, which must be compiled without the target's flags; step.c and evaluate.c, which
    // need them and OpenMP; and the headers under kernels/ that those two include. All three find
    // the runtime as "runtime/core/model.h".
    LIST(EmittedFile) files;
    int64_t state_bytes, workspace_bytes, thread_bytes;
    int step_kernels;
    Outline step;
} Emitted;

// Runs the passes, which rewrite `program`, and emits it. The graphs must have a loss.
Emitted compile_for_cpu(Session *session, Program *program, const BackendOptions *options);
// Emits model.c, step.cu, evaluate.cu and the headers under kernels/, as "host/launch_plan.h"
// describes. The driver adds host/ and sim/ from templates/cuda; the folder's top is on the include
// path. thread_bytes is the largest block memory of any launch.
Emitted compile_for_cuda(Session *session, Program *program, const BackendOptions *options);

#endif
