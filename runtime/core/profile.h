// What a step is made of, and how it tells where its time goes. program/profiler.h does the rest.
#ifndef GRADCC_RUNTIME_CORE_PROFILE_H
#define GRADCC_RUNTIME_CORE_PROFILE_H

typedef struct {
    const char *name;
    const char *algorithm;
    double flops, bytes; // at the full batch
} GcStageOutline;

typedef struct {
    const char *name;
    int stage_count; // its stages follow those of the kernel before it
} GcKernelOutline;

// The training step, in the order in which it runs. On a GPU, a kernel is a launch.
typedef struct {
    const GcKernelOutline *kernels;
    int kernel_count;
    const GcStageOutline *stages;
    int stage_count;
} GcOutline;

// What a worker has done since its last lap.
typedef enum {
    GC_LAP_WORK,
    GC_LAP_PACKING, // of the stage's weights
    GC_LAP_WAITING, // for the others, after the stage
    GC_LAP_IDLE,    // nothing of the step's
} GcLap;

typedef struct GcProfile GcProfile;

struct GcProfile {
    // A CPU's workers call this, each for itself.
    void (*lap)(GcProfile *profile, int worker, int stage, GcLap what);
    // A GPU adds to these, one for each kernel.
    double *launch_seconds;
};

// The most that a device was seen to do in a second. Zero if it is not known.
typedef struct {
    double flops, bytes;
} GcPeak;

#endif
