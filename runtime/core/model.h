// Where generated code meets the runtime. The compiler emits one constant GcModel; the runtime owns
// all memory and all progress.
#ifndef GRADCC_RUNTIME_CORE_MODEL_H
#define GRADCC_RUNTIME_CORE_MODEL_H

#include "runtime/core/profile.h"
#include "runtime/core/ranks.h"
#include "runtime/core/split.h"
#include "runtime/core/state.h"

#ifdef __cplusplus
extern "C" {
#endif

// The run-time values that schedules are written in.
typedef struct {
    double epochs, train_samples;
    double lr_scale;
    double step, epoch; // how many batches and epochs are done
    double rows;        // of the current batch; the model's functions set it in their own copy
    double plateaus;    // how often the rates have been lowered for lack of progress
    // Where ranks share a batch, `rows` are this rank's: those from `first_row` on, of `all_rows`.
    // A rank that has none runs a stand-in row, numbered `all_rows`, which counts for nothing.
    double first_row, all_rows;
} GcClock;

// PyTorch's ReduceLROnPlateau, told one figure at the end of each epoch.
typedef struct {
    bool present;
    bool watches_training, watches_accuracy; // rather than the test split, and the loss
    bool maximizes, relative_threshold;
    int patience, cooldown;
    double threshold;
} GcPlateau;

typedef struct GcAccelerator GcAccelerator; // see accelerator.h
typedef struct GcDevice GcDevice;

typedef enum { GC_NO_FUNCTION, GC_STEP, GC_EVALUATE } GcFunction;

// Each block of memory has the size that the model asks for and is aligned to 64 bytes.
typedef struct {
    char *state;
    char *workspace;
    char *thread_memory; // `threads` times thread_bytes
    int threads;
    uint64_t seed;
    GcClock clock;
    GcDevice *device;   // an accelerator's; then `state` is the host's copy, and the only block
    GcProfile *profile; // null unless steps are being timed
    // A function packs the weights that it never changes, and leaves them in the workspace. A
    // caller may name the one that ran last here, as long as it has not changed the state itself.
    GcFunction packed_by;
} GcContext;

// Sample i of `count` is samples[indices[i] * sample bytes], with the label labels[indices[i]].
typedef struct {
    const uint8_t *samples;
    const int32_t *labels; // each a class; for GC_REGRESS, the bits of a float
    const int32_t *indices;
    int64_t count;
} GcSamples;

typedef struct {
    float loss;
    float correct; // how many samples; if they have no class, the sum of their mean absolute errors
    double lr;     // the first group's; `step` only
} GcBatchResult;

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): one instance, grouped by topic
    const char *name;
    const char *optimizer; // "Adam"
    // Tells apart models whose tensors are alike: a digest of the front end's graph and optimizer,
    // the same fused or not. --resume compares it only if `compiler` is the same. Both may be null.
    const char *compiler, *digest;
    const GcTensor *tensors;
    int tensor_count;
    const GcInitStep *init;
    int init_count;
    size_t state_bytes, workspace_bytes, thread_bytes;
    int useful_threads; // more than this would spend longer waiting than working

    int sample_rank; // 3: [H,W,C] bytes. 1: any grey image with that many pixels
    int64_t sample_shape[3];
    bool sample_is_float; // a row of a table, rather than bytes
    GcTask task;
    bool output_is_probability; // of GC_BINARY, rather than a logit
    int classes;                // outputs per sample
    bool loss_is_sum;           // over the batch, rather than its mean
    int train_batch, evaluate_batch;
    const char *needs_two_rows; // a layer that can't train on a batch of one sample, or null
    GcSplit train, test;
    int epochs;
    const char *epochs_fixed_by; // if set, the line that keeps --epochs from changing the count
    bool schedule_uses_epochs;   // then --resume can't change the count
    uint64_t seed;
    double nominal_lr; // --lr X means lr_scale = X / nominal_lr
    GcPlateau plateau;
    // How many optimizer steps the clock's batches hold. Null if that is one each.
    double (*updates_done)(const GcClock *clock);

    const GcOutline *outline; // of the step; may be null
    // Set by the `main` of a program whose step sums over ranks; otherwise null.
    const GcRanks *ranks;
    // Null for the CPU. Otherwise it stands in for missing_cpu_feature, step and evaluate.
    const GcAccelerator *accelerator;
    // The name of an instruction set that the kernels need and this CPU lacks, or null.
    const char *(*missing_cpu_feature)(void);
    // The schedule is undefined past this many steps; infinity if it has no end.
    double (*step_limit)(const GcClock *clock);

    // Both cut `samples` into batches, of which the last may be short, and write a result for each.
    // `step` updates the state once a batch; the caller then advances the clock.
    void (*step)(const GcContext *context, const GcSamples *samples, GcBatchResult *results);
    // `outputs` receives `classes` floats a sample.
    void (*evaluate)(const GcContext *context, const GcSamples *samples, GcBatchResult *results,
                     float *outputs);
} GcModel;

static inline size_t gc_sample_bytes(const GcModel *model) {
    size_t bytes = model->sample_is_float ? sizeof(float) : 1;
    for (int axis = 0; axis < model->sample_rank; axis++)
        bytes *= (size_t)model->sample_shape[axis];
    return bytes;
}

// Defined by the emitted files; of the runtime, only the program's `main` names the model.
extern const GcModel gc_model;
void gc_model_step(const GcContext *context, const GcSamples *samples, GcBatchResult *results);
void gc_model_evaluate(const GcContext *context, const GcSamples *samples, GcBatchResult *results,
                       float *outputs);
extern const GcAccelerator gc_cuda;

#ifdef __cplusplus
}
#endif

#endif
