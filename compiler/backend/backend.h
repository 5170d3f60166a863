// Program to source files.
#ifndef GRADCC_BACKEND_BACKEND_H
#define GRADCC_BACKEND_BACKEND_H

#include "backend/cpu/target.h"
#include "ir/program.h"

typedef struct {
    CpuTarget cpu;
    bool no_fuse;
    bool no_reuse; // every buffer gets memory of its own; for tests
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
} Emitted;

// Runs the passes, which rewrite `program`, and emits it. The graphs must have a loss.
Emitted compile_for_cpu(Session *session, Program *program, const BackendOptions *options);

#endif
