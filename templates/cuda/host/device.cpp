// Finds the GPU, opens and closes it, and offers the host side to the runtime as gc_cuda.
#include "host/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MAJOR = 8 };

bool cuda_succeeded(cudaError_t status, const char *call, GcError *error) {
    return status == cudaSuccess ||
           GC_FAIL(error, "%.*s failed: %s (CUDA error %d)", (int)strcspn(call, "("), call,
                   cudaGetErrorString(status), (int)status);
}

// CUDA has one status for a driver that is missing and one that is too old.
static bool explain_driver(GcError *error) {
    int driver = 0;
    if (!CUDA(cudaDriverGetVersion(&driver)))
        return false;
    if (!driver)
        return GC_FAIL(error, "this program needs an NVIDIA GPU, but no CUDA driver is installed; "
                              "install one, or build the model with --target cpu");
    return GC_FAIL(error,
                   "the NVIDIA driver supports CUDA %d.%d, but this program was built with CUDA "
                   "%d.%d; update the driver, or build it with an older nvcc",
                   driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000,
                   CUDART_VERSION % 1000 / 10);
}

static bool find_gpu(cudaDeviceProp *gpu, GcError *error) {
    int count = 0, current = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver)
        return explain_driver(error);
    if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0))
        return GC_FAIL(error, "the CUDA driver finds no GPU; check CUDA_VISIBLE_DEVICES, or build "
                              "the model with --target cpu");
    if (!cuda_succeeded(status, "cudaGetDeviceCount", error) || !CUDA(cudaGetDevice(&current)) ||
        !CUDA(cudaGetDeviceProperties(gpu, current)))
        return false;
    if (gpu->major < OLDEST_MAJOR)
        return GC_FAIL(error,
                       "%s is sm_%d%d, but gradcc's kernels need sm_80 (Ampere) or later; build "
                       "the model with --target cpu",
                       gpu->name, gpu->major, gpu->minor);
    return CUDA(cudaSetDevice(current)) && check_code(*gpu, error);
}

static bool find(GcError *error) {
    cudaDeviceProp gpu;
    return find_gpu(&gpu, error);
}

static bool create_streams(GcDevice *device, GcError *error) {
    bool ok = CUDA(cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking)) &&
              CUDA(cudaStreamCreateWithFlags(&device->copy_stream, cudaStreamNonBlocking)) &&
              CUDA(cudaEventCreate(&device->start)) && CUDA(cudaEventCreate(&device->stop));
    for (Lane &lane : device->lanes)
        ok = ok && CUDA(cudaEventCreate(&lane.arrived)) && CUDA(cudaEventCreate(&lane.consumed));
    return ok;
}

static bool open_device(GcDevice **opened, const GcModel *model, GcError *error) {
    cudaDeviceProp gpu;
    if (!find_gpu(&gpu, error))
        return false;
    GcDevice *device = *opened = (GcDevice *)calloc(1, sizeof(GcDevice));
    if (!device)
        return GC_FAIL(error, "out of memory");
    device->model = model;
    snprintf(device->name, sizeof device->name, "%s (sm_%d%d)", gpu.name, gpu.major, gpu.minor);
    device->shared_limit = gpu.sharedMemPerBlockOptin;
    device->step = {"step", &gc_step_plan, nullptr, {}};
    device->evaluate = {"evaluate", &gc_evaluate_plan, nullptr, {}};
    // Memory comes last, since loading the kernels takes some.
    return create_streams(device, error) && choose_tiles(device, error) &&
           allocate_memory(device, error);
}

// It goes on after a failure, so as to free all that it can.
static bool close_device(GcDevice *device, GcError *error) {
    const cudaStream_t streams[] = {device->stream, device->copy_stream};
    const cudaEvent_t events[] = {device->start,
                                  device->stop,
                                  device->lanes[0].arrived,
                                  device->lanes[0].consumed,
                                  device->lanes[1].arrived,
                                  device->lanes[1].consumed};
    bool ok = true;
    for (cudaStream_t stream : streams)
        ok &= !stream || CUDA(cudaStreamSynchronize(stream));
    ok &= destroy_graphs(device->step.graphs, GRAPH_SIZES, error);
    ok &= destroy_graphs(device->evaluate.graphs, GRAPH_SIZES, error);
    ok &= free_memory(device, error);
    ok &= destroy_marks(device, error);
    for (cudaEvent_t event : events)
        ok &= !event || CUDA(cudaEventDestroy(event));
    for (cudaStream_t stream : streams)
        ok &= !stream || CUDA(cudaStreamDestroy(stream));
    free(device->tiles);
    free(device);
    return ok;
}

static const char *name(const GcDevice *device) {
    return device->name;
}

static const char *tiles(const GcDevice *device) {
    return device->tiles;
}

static bool copy_state(GcDevice *device, char *to, const char *from, cudaMemcpyKind kind,
                       GcError *error) {
    return CUDA(cudaMemcpyAsync(to, from, device->model->state_bytes, kind, device->stream)) &&
           CUDA(cudaStreamSynchronize(device->stream));
}

static bool put_state(GcDevice *device, const char *state, GcError *error) {
    return copy_state(device, device->state, state, cudaMemcpyHostToDevice, error);
}

static bool get_state(GcDevice *device, char *state, GcError *error) {
    return copy_state(device, state, device->state, cudaMemcpyDeviceToHost, error);
}

static bool step(const GcContext *context, const GcSamples *samples, GcBatchResult *results,
                 GcError *error) {
    return run_batches(context, context->device->step, samples, results, nullptr, error);
}

static bool evaluate(const GcContext *context, const GcSamples *samples, GcBatchResult *results,
                     float *outputs, GcError *error) {
    return run_batches(context, context->device->evaluate, samples, results, outputs, error);
}

const GcAccelerator gc_cuda = {find,      open_device, close_device, name,     hold_data,
                               put_state, get_state,   step,         evaluate, tiles,
                               use_tiles, tune,        measure_peak};
