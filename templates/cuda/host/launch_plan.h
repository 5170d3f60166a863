// Where emitted CUDA meets the host side, which is the same for every model.
//
// step.cu defines gc_step_plan and evaluate.cu defines gc_evaluate_plan. model.c sets
// `.accelerator = &gc_cuda`, and leaves out thread_bytes, useful_threads, missing_cpu_feature, step
// and evaluate. Its workspace_bytes serves both plans and every variant.
//
// The host captures several steps in one CUDA graph, which freezes grids and arguments. So a grid
// is sized for the full batch, and a kernel reads all that varies from device memory.
#ifndef GRADCC_CUDA_HOST_LAUNCH_PLAN_H
#define GRADCC_CUDA_HOST_LAUNCH_PLAN_H

#include "runtime/core/model.h"

// One batch, in device memory, as is all that it points to. Row i is the sample at
// samples[indices[i] * sample bytes], with the label labels[indices[i]]. Either may be floats.
struct alignas(16) Batch {
    int rows; // from 1 to the plan's batch; indices and outputs have no more than that
    const uint8_t *samples;
    const int32_t *labels, *indices;
    GcBatchResult *result; // the kernels overwrite `loss` and `correct`; the host sets `lr`
    float *outputs;        // evaluation only: `classes` floats a row, aligned to 4 bytes
    uint64_t seed;
    double step; // how many are done
};

enum { MOST_OFFSETS = 40 };

// Every kernel's only argument. The blocks of memory are aligned to 256 bytes. The workspace and
// the block memory hold anything at all when a step starts.
struct Step {
    const Batch *batch;
    const void *values; // what the plan's set_values wrote for this batch; aligned to 16 bytes
    char *state, *workspace;
    char *block_memory; // the variant's block_bytes for each block of its grid, one after another
    unsigned *tickets;  // zeros, and each launch must leave them so
    size_t offsets[MOST_OFFSETS]; // the launch's
};

// One way to tile a launch. Variants of a launch read and write the same values, so that any mix
// of them is a right step; they may round differently.
struct Variant {
    const char *name; // "64x64x32 split 4"
    void (*kernel)(Step);
    unsigned grid[3];
    unsigned threads;    // of a block, along x
    size_t shared_bytes; // dynamic; the host opts in to over 48 KB, or passes the variant over
    size_t block_bytes;
};

// The first variant that the GPU has the shared memory for runs, unless --tune found a faster one.
// One must fit in 99 KB. GRADCC_VARIANT=N in the environment forces variant N modulo the count.
struct Launch {
    const char *name;
    const Variant *variants;
    int variant_count; // at most 10
    // For a kernel that several launches share: where this one's values lie.
    const size_t *offsets = nullptr;
    int offset_count = 0;
};

struct LaunchPlan {
    const Launch *launches; // one batch's, in order
    int launch_count;
    int batch;
    int ticket_count;
    // This plan's share of the workspace, and a bound on what would not shrink with the batch.
    // They serve to suggest a batch size when memory is short.
    size_t workspace_bytes, fixed_workspace_bytes;

    // Both run on the host, once a batch, with clock->rows and clock->step set, and may be null.
    // set_values fills a struct of the emitted file's own: schedule values and dropout's keys.
    size_t values_bytes;
    void (*set_values)(const GcClock *clock, uint64_t seed, void *values);
    double (*lr)(const GcClock *clock); // the first group's

    // Letters and digits that change with the file's kernels, such as a hash of their text. Stored
    // choices of tiles are filed under them.
    const char *digest;

    // Only multiplies, at the precision of the plan's largest product. May be null.
    Variant busy_kernel = {};
    double busy_flops = 0; // of one of its blocks
};

extern const LaunchPlan gc_step_plan, gc_evaluate_plan;

#endif
