// For --profile and `gradcc bench`: the time of each launch, and the most that the GPU can do.
#include "host/device.h"

#include <stdlib.h>

enum {
    PEAK_BLOCKS = 8192, // many waves, so that the last counts for little
    PEAK_ROUNDS = 4,
    COPIED_BYTES = 256 << 20, // several times any second-level cache
};

// The simulator's rates would say nothing of a GPU.
#ifdef __NVCC__
static const bool HAS_PEAK = true;
#else
static const bool HAS_PEAK = false;
#endif

static bool create_marks(GcDevice *device, GcError *error) {
    int count = gc_step_plan.launch_count + 1;
    device->marks = (cudaEvent_t *)calloc((size_t)count, sizeof(cudaEvent_t));
    if (!device->marks)
        return GC_FAIL(error, "out of memory");
    for (int i = 0; i < count; i++)
        if (!CUDA(cudaEventCreate(&device->marks[i])))
            return false;
    return true;
}

bool destroy_marks(GcDevice *device, GcError *error) {
    bool ok = true;
    for (int i = 0; device->marks && i <= gc_step_plan.launch_count; i++)
        ok &= !device->marks[i] || CUDA(cudaEventDestroy(device->marks[i]));
    free(device->marks);
    return ok;
}

bool time_launches(GcDevice *device, int slot, double *seconds, GcError *error) {
    if (!device->marks && !create_marks(device, error))
        return false;
    const Runner &runner = device->step;
    cudaEvent_t *marks = device->marks;
    int count = runner.plan->launch_count;
    for (int i = 0; i < count; i++)
        if (!CUDA(cudaEventRecord(marks[i], device->stream)) ||
            !launch_in_step(device, i, slot, error))
            return false;
    if (!CUDA(cudaEventRecord(marks[count], device->stream)) ||
        !CUDA(cudaEventSynchronize(marks[count])))
        return false;
    for (int i = 0; i < count; i++) {
        float ms = 0;
        if (!CUDA(cudaEventElapsedTime(&ms, marks[i], marks[i + 1])))
            return false;
        seconds[i] += ms / 1e3;
    }
    return true;
}

template <class Queue>
static bool best_rate(GcDevice *device, double work, double *rate, GcError *error, Queue queue) {
    for (int round = 0; round < PEAK_ROUNDS; round++) {
        float ms = 0;
        if (!time_work(device, &ms, error, queue))
            return false;
        *rate = larger(*rate, ms > 0 ? 1e3 * work / ms : 0);
    }
    return true;
}

static bool measure_arithmetic(GcDevice *device, double *flops, GcError *error) {
    Variant busy = gc_step_plan.busy_kernel;
    busy.grid[0] = PEAK_BLOCKS;
    return !busy.kernel ||
           best_rate(device, gc_step_plan.busy_flops * (double)PEAK_BLOCKS, flops, error,
                     [&] { return launch_variant(device, device->step, 0, busy, 0, error); });
}

static bool measure_traffic(GcDevice *device, double *bytes, GcError *error) {
    const size_t both = 2 * (size_t)COPIED_BYTES;
    char *block = nullptr;
    if (device->spare_bytes < both)
        return true;
    if (!CUDA(cudaMalloc((void **)&block, both)))
        return false;
    auto copy = [&] {
        return CUDA(cudaMemcpyAsync(block + COPIED_BYTES, block, COPIED_BYTES,
                                    cudaMemcpyDeviceToDevice, device->stream));
    };
    bool ok = CUDA(cudaMemsetAsync(block, 1, both, device->stream)) &&
              best_rate(device, (double)both, bytes, error, copy);
    GcError later;
    if (!ok)
        error = &later;
    return CUDA(cudaFree(block)) && ok;
}

bool measure_peak(GcDevice *device, GcPeak *peak, GcError *error) {
    *peak = {0, 0};
    return !HAS_PEAK || (measure_arithmetic(device, &peak->flops, error) &&
                         measure_traffic(device, &peak->bytes, error));
}
