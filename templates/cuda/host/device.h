// What the host side's files share. Together they are gc_cuda, the runtime's accelerator.
#ifndef GRADCC_CUDA_HOST_DEVICE_H
#define GRADCC_CUDA_HOST_DEVICE_H

#include "host/launch_plan.h"
#include "runtime/core/accelerator.h"

#include <cuda_runtime.h>

enum {
    GRAPH_SIZES = 7, // graphs of 1, 2, 4... batches
    LANES = 2,
    MOST_HELD = 2, // data sets
};

// A plan, and how it runs on this device.
struct Runner {
    const char *name;
    const LaunchPlan *plan;
    char *choices;                       // a digit for each launch, inside the device's `tiles`
    cudaGraphExec_t graphs[GRAPH_SIZES]; // captured when first needed
};

// Data that isn't held travels through two of these in turn: one fills while the other is read.
struct Lane {
    char *pinned, *on_device;
    cudaEvent_t arrived, consumed;
};

struct HeldData {
    const uint8_t *on_host;
    uint8_t *samples;
    int32_t *labels;
};

struct GcDevice {
    const GcModel *model;
    char name[300];
    size_t shared_limit; // of a block
    size_t spare_bytes;  // what may still be allocated
    cudaStream_t stream, copy_stream;
    cudaEvent_t start, stop;
    cudaEvent_t *marks; // before each of a step's launches and after the last, once it is profiled

    Runner step, evaluate;
    char *tiles;
    int forced_variant; // or -1

    char *state, *workspace, *block_memory;
    unsigned *tickets;
    char *slots; // a record (a Batch, then its values) for each batch of a graph

    // For a round: the batches that the host queues before it waits for their results.
    char *pinned_records;
    int32_t *indices;
    GcBatchResult *results, *pinned_results;
    float *outputs;

    Lane lanes[LANES];
    HeldData held[MOST_HELD];
};

// Every CUDA call goes through this. `error` must be in scope.
#define CUDA(call) cuda_succeeded(call, #call, error)
bool cuda_succeeded(cudaError_t status, const char *call, GcError *error);

template <class T> T smaller(T a, T b) {
    return a < b ? a : b;
}

template <class T> T larger(T a, T b) {
    return a > b ? a : b;
}

inline size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

// ---- memory.cpp

// The sizes that a plan runs in, at a batch size.
struct Pace {
    int graph_batches; // the most in a graph: a power of two
    int lane_batches;  // the most in a lane
    int round_batches;
    size_t record_bytes;
};

Pace pace_of(const GcModel *model, const LaunchPlan *plan, int batch);
bool allocate_memory(GcDevice *device, GcError *error);
bool free_memory(GcDevice *device, GcError *error);
bool hold_data(GcDevice *device, const GcSamples *dataset, bool *held, GcError *error);

// ---- tiles.cpp

// Fails unless the program holds code that this GPU runs.
bool check_code(const cudaDeviceProp &gpu, GcError *error);
// Loads the kernels, opts in to their shared memory, and makes the first choice.
bool choose_tiles(GcDevice *device, GcError *error);
bool use_tiles(GcDevice *device, const char *tiles);

inline bool variant_fits(const GcDevice *device, const Variant &variant) {
    return variant.shared_bytes <= device->shared_limit;
}

inline const Variant &chosen_variant(const Runner &runner, int launch) {
    return runner.plan->launches[launch].variants[runner.choices[launch] - '0'];
}

// Queues a launch on the batch in `slot`.
bool launch_variant(const GcDevice *device, const Runner &runner, int launch,
                    const Variant &variant, int slot, GcError *error);

// Records what `queue()` puts on the device's stream, in place of running it.
bool finish_capture(GcDevice *device, bool queued, cudaGraphExec_t *graph, GcError *error);
template <class Queue>
bool capture(GcDevice *device, cudaGraphExec_t *graph, GcError *error, Queue queue) {
    return CUDA(cudaStreamBeginCapture(device->stream, cudaStreamCaptureModeThreadLocal)) &&
           finish_capture(device, queue(), graph, error);
}

// Runs what `queue()` puts on the device's stream, and waits for it.
template <class Queue> bool time_work(GcDevice *device, float *ms, GcError *error, Queue queue) {
    return CUDA(cudaEventRecord(device->start, device->stream)) && queue() &&
           CUDA(cudaEventRecord(device->stop, device->stream)) &&
           CUDA(cudaEventSynchronize(device->stop)) &&
           CUDA(cudaEventElapsedTime(ms, device->start, device->stop));
}

bool destroy_graphs(cudaGraphExec_t *graphs, int count, GcError *error);

// ---- batches.cpp

// `outputs` is null for a training step.
bool run_batches(const GcContext *context, Runner &runner, const GcSamples *samples,
                 GcBatchResult *results, float *outputs, GcError *error);
// Queues a launch of the training step, and any sums over ranks that start or end after it.
bool launch_in_step(const GcDevice *device, int launch, int slot, GcError *error);
// Queues the copies that put a full batch from `samples` in slot 0.
bool load_one_batch(const GcContext *context, const Runner &runner, const GcSamples *samples,
                    GcError *error);

// ---- profile.cpp

// Runs the training step in `slot` launch by launch, and adds each one's time to `seconds`.
bool time_launches(GcDevice *device, int slot, double *seconds, GcError *error);
bool destroy_marks(GcDevice *device, GcError *error);
bool measure_peak(GcDevice *device, GcPeak *peak, GcError *error);

// ---- tune.cpp

bool tune(const GcContext *context, const GcSamples *samples,
          void (*tell)(void *listener, GcTiming timing), void *listener, GcError *error);

#endif
