// Sizes the device's memory and takes all of it before the first step, or says what would fit.
#include "host/device.h"

#include <errno.h>
#include <stdlib.h>

enum {
    // Enough launches in a graph that starting it, and copying its records, cost little.
    GRAPH_LAUNCHES = 512,
    LEAST_GRAPH_BATCHES = 4,
    LANE_BYTES = 4 << 20,
    ROUND_BATCHES = 4096,
    TRAINING_ROUND_SAMPLES = 1 << 20,
    EVALUATION_ROUND_SAMPLES = 4096, // each has its outputs
    DRIVER_RESERVE = 128 << 20,      // for graphs, and the rounding up of allocations
};

static const LaunchPlan *const PLANS[] = {&gc_step_plan, &gc_evaluate_plan};

Pace pace_of(const GcModel *model, const LaunchPlan *plan, int batch) {
    Pace pace;
    pace.graph_batches = 1 << (GRAPH_SIZES - 1);
    while (pace.graph_batches > LEAST_GRAPH_BATCHES &&
           pace.graph_batches * plan->launch_count > GRAPH_LAUNCHES)
        pace.graph_batches /= 2;
    size_t fitting = LANE_BYTES / ((size_t)batch * gc_sample_bytes(model));
    pace.lane_batches = larger(1, smaller((int)fitting, pace.graph_batches));
    int samples = plan == &gc_step_plan ? TRAINING_ROUND_SAMPLES : EVALUATION_ROUND_SAMPLES;
    pace.round_batches = smaller<int>(ROUND_BATCHES, (samples - 1) / batch + 1);
    pace.record_bytes = sizeof(Batch) + round_up(plan->values_bytes, alignof(Batch));
    return pace;
}

namespace {
struct Sizes {
    size_t state, workspace, block_memory, tickets, slots, indices, results, outputs, lane;
    size_t records; // on the host

    size_t on_device() const {
        return state + workspace + block_memory + tickets + slots + indices + results + outputs +
               LANES * lane;
    }
};
} // namespace

static void grow(size_t &bytes, size_t least) {
    bytes = larger(bytes, least);
}

static size_t block_memory_bytes(const LaunchPlan *plan) {
    size_t bytes = 0;
    for (int i = 0; i < plan->launch_count; i++) {
        for (int v = 0; v < plan->launches[i].variant_count; v++) {
            const Variant &variant = plan->launches[i].variants[v];
            grow(bytes, variant.block_bytes * variant.grid[0] * variant.grid[1] * variant.grid[2]);
        }
    }
    return bytes;
}

// With no batch over `most_rows`. Below the plans' own batches, the workspace is an estimate.
static Sizes sizes_at(const GcModel *model, int most_rows) {
    Sizes sizes = {};
    sizes.state = model->state_bytes;
    for (const LaunchPlan *plan : PLANS) {
        int batch = smaller(plan->batch, most_rows);
        size_t rows = (size_t)batch, full = (size_t)plan->batch;
        Pace pace = pace_of(model, plan, batch);
        size_t fixed = smaller(plan->fixed_workspace_bytes, plan->workspace_bytes);
        size_t round = (size_t)pace.round_batches;
        grow(sizes.workspace, fixed + ((plan->workspace_bytes - fixed) * rows + full - 1) / full);
        grow(sizes.block_memory, block_memory_bytes(plan));
        grow(sizes.tickets, (size_t)plan->ticket_count * sizeof(unsigned));
        grow(sizes.slots, (size_t)pace.graph_batches * pace.record_bytes);
        grow(sizes.records, round * pace.record_bytes);
        grow(sizes.indices, round * rows * sizeof(int32_t));
        grow(sizes.results, round * sizeof(GcBatchResult));
        if (plan == &gc_evaluate_plan)
            sizes.outputs = round * rows * (size_t)model->classes * sizeof(float);
        rows *= (size_t)pace.lane_batches;
        grow(sizes.lane, round_up(rows * gc_sample_bytes(model), 16) + 2 * rows * sizeof(int32_t));
    }
    if (most_rows >= larger(gc_step_plan.batch, gc_evaluate_plan.batch))
        grow(sizes.workspace, model->workspace_bytes);
    return sizes;
}

static bool measure_spare_bytes(GcDevice *device, GcError *error) {
    size_t free_bytes = 0, total_bytes = 0;
    if (!CUDA(cudaMemGetInfo(&free_bytes, &total_bytes)))
        return false;
    device->spare_bytes = free_bytes - smaller<size_t>(DRIVER_RESERVE, free_bytes / 8);
    const char *text = getenv("GRADCC_GPU_MEMORY");
    if (!text || !*text)
        return true;
    char *end;
    errno = 0;
    long long limit = strtoll(text, &end, 10);
    if (*end || errno || limit < 0)
        return GC_FAIL(error, "GRADCC_GPU_MEMORY takes a number of bytes, not '%s'", text);
    device->spare_bytes = smaller(device->spare_bytes, (size_t)limit);
    return true;
}

static bool refuse(const GcDevice *device, size_t needed, GcError *error) {
    const GcModel *model = device->model;
    gc_error_set(error,
                 "%s needs %zu bytes (%.1f MB) of GPU memory at batch size %d (test batch %d), but "
                 "%s has %zu (%.1f MB) to spare; ",
                 model->name, needed, (double)needed / 1e6, gc_step_plan.batch,
                 gc_evaluate_plan.batch, device->name, device->spare_bytes,
                 (double)device->spare_bytes / 1e6);
    for (int batch = 1 << 30; batch; batch /= 2) {
        if (sizes_at(model, batch).on_device() <= device->spare_bytes) {
            gc_error_append(error, "it would fit if no loader's batch size were over %d", batch);
            return false;
        }
    }
    gc_error_append(error, "no batch size would fit, since even 1 may need %zu bytes",
                    sizes_at(model, 1).on_device());
    return false;
}

template <class T> static bool allocate(T *&pointer, size_t bytes, GcError *error) {
    return !bytes || CUDA(cudaMalloc((void **)&pointer, bytes));
}

template <class T> static bool allocate_pinned(T *&pointer, size_t bytes, GcError *error) {
    return CUDA(cudaMallocHost((void **)&pointer, bytes));
}

template <class T> static bool release(T *&pointer, GcError *error) {
    void *block = pointer;
    pointer = nullptr;
    return !block || CUDA(cudaFree(block));
}

static bool release_pinned(void *block, GcError *error) {
    return !block || CUDA(cudaFreeHost(block));
}

bool allocate_memory(GcDevice *device, GcError *error) {
    Sizes sizes = sizes_at(device->model, INT32_MAX);
    if (!measure_spare_bytes(device, error))
        return false;
    if (sizes.on_device() > device->spare_bytes)
        return refuse(device, sizes.on_device(), error);
    device->spare_bytes -= sizes.on_device();
    bool ok = allocate(device->state, sizes.state, error) &&
              allocate(device->workspace, sizes.workspace, error) &&
              allocate(device->block_memory, sizes.block_memory, error) &&
              allocate(device->tickets, sizes.tickets, error) &&
              allocate(device->slots, sizes.slots, error) &&
              allocate(device->indices, sizes.indices, error) &&
              allocate(device->results, sizes.results, error) &&
              allocate(device->outputs, sizes.outputs, error) &&
              allocate_pinned(device->pinned_records, sizes.records, error) &&
              allocate_pinned(device->pinned_results, sizes.results, error);
    for (Lane &lane : device->lanes)
        ok = ok && allocate(lane.on_device, sizes.lane, error) &&
             allocate_pinned(lane.pinned, sizes.lane, error);
    // Kernels leave a result's `lr` unwritten, and it is copied back with the rest.
    return ok && CUDA(cudaMemsetAsync(device->results, 0, sizes.results, device->stream)) &&
           (!sizes.tickets ||
            CUDA(cudaMemsetAsync(device->tickets, 0, sizes.tickets, device->stream)));
}

static bool release_data(HeldData &data, GcError *error) {
    bool ok = release(data.samples, error);
    return release(data.labels, error) && ok;
}

bool free_memory(GcDevice *device, GcError *error) {
    bool ok = release(device->state, error);
    ok &= release(device->workspace, error);
    ok &= release(device->block_memory, error);
    ok &= release(device->tickets, error);
    ok &= release(device->slots, error);
    ok &= release(device->indices, error);
    ok &= release(device->results, error);
    ok &= release(device->outputs, error);
    ok &= release_pinned(device->pinned_records, error);
    ok &= release_pinned(device->pinned_results, error);
    for (Lane &lane : device->lanes) {
        ok &= release(lane.on_device, error);
        ok &= release_pinned(lane.pinned, error);
    }
    for (HeldData &data : device->held)
        ok &= release_data(data, error);
    return ok;
}

bool hold_data(GcDevice *device, const GcSamples *dataset, bool *held, GcError *error) {
    size_t bytes = (size_t)dataset->count * gc_sample_bytes(device->model);
    size_t label_bytes = (size_t)dataset->count * sizeof(int32_t);
    HeldData *data = device->held;
    while (data < device->held + MOST_HELD && data->on_host)
        data++;
    *held = false;
    if (data == device->held + MOST_HELD || bytes + label_bytes > device->spare_bytes)
        return true;

    cudaError_t status = cudaMalloc((void **)&data->samples, bytes);
    if (status == cudaSuccess)
        status = cudaMalloc((void **)&data->labels, label_bytes);
    if (status == cudaErrorMemoryAllocation) // another process has taken it since
        return release_data(*data, error);
    if (!cuda_succeeded(status, "cudaMalloc", error))
        return false;
    data->on_host = dataset->samples;
    device->spare_bytes -= bytes + label_bytes;
    *held = true;
    return CUDA(cudaMemcpyAsync(data->samples, dataset->samples, bytes, cudaMemcpyHostToDevice,
                                device->stream)) &&
           (!dataset->labels || CUDA(cudaMemcpyAsync(data->labels, dataset->labels, label_bytes,
                                                     cudaMemcpyHostToDevice, device->stream))) &&
           CUDA(cudaStreamSynchronize(device->stream));
}
