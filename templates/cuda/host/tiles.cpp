// Which variant each launch runs, and launching it.
#include "host/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHARED_WITHOUT_OPT_IN = 48 << 10 };

// CUDA takes a kernel's address. The simulator, which calls it, also needs its type.
static auto kernel_of(const Variant &variant) {
#ifdef __NVCC__
    return (const void *)variant.kernel;
#else
    return variant.kernel;
#endif
}

bool check_code(const cudaDeviceProp &gpu, GcError *error) {
    cudaFuncAttributes attributes;
    const Variant &any = gc_step_plan.launches[0].variants[0];
    cudaError_t status = cudaFuncGetAttributes(&attributes, kernel_of(any));
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
        status == cudaErrorUnsupportedPtxVersion)
        return GC_FAIL(error,
                       "this program holds no code that %s (sm_%d%d) and its driver can run; build "
                       "it with --arch sm_%d%d",
                       gpu.name, gpu.major, gpu.minor, gpu.major, gpu.minor);
    return cuda_succeeded(status, "cudaFuncGetAttributes", error);
}

// CUDA loads a kernel when it is first named, which should not be in the middle of an epoch.
// Launches may share a kernel, so its limit is the device's rather than one launch's need.
static bool load_variant(const GcDevice *device, const Variant &variant, GcError *error) {
    cudaFuncAttributes attributes;
    return CUDA(cudaFuncGetAttributes(&attributes, kernel_of(variant))) &&
           (variant.shared_bytes <= SHARED_WITHOUT_OPT_IN ||
            CUDA(cudaFuncSetAttribute(kernel_of(variant),
                                      cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      (int)(device->shared_limit - attributes.sharedSizeBytes))));
}

static bool may_run(const GcDevice *device, const Launch &launch, int variant) {
    return variant >= 0 && variant < launch.variant_count &&
           variant_fits(device, launch.variants[variant]) &&
           (device->forced_variant < 0 || variant == device->forced_variant % launch.variant_count);
}

static bool choose_for(const GcDevice *device, Runner &runner, GcError *error) {
    for (int i = 0; i < runner.plan->launch_count; i++) {
        const Launch &launch = runner.plan->launches[i];
        for (int v = launch.variant_count - 1; v >= 0; v--) {
            if (!may_run(device, launch, v))
                continue;
            if (!load_variant(device, launch.variants[v], error))
                return false;
            runner.choices[i] = (char)('0' + v);
        }
        if (!runner.choices[i])
            return GC_FAIL(error, "%s needs more shared memory than the %zu bytes that %s has%s",
                           launch.name, device->shared_limit, device->name,
                           device->forced_variant < 0 ? "" : "; unset GRADCC_VARIANT");
    }
    return true;
}

static bool read_forced_variant(GcDevice *device, GcError *error) {
    const char *text = getenv("GRADCC_VARIANT");
    device->forced_variant = -1;
    if (!text || !*text)
        return true;
    if (text[0] < '0' || text[0] > '9' || text[1])
        return GC_FAIL(error, "GRADCC_VARIANT takes a digit, not '%s'", text);
    device->forced_variant = text[0] - '0';
    return true;
}

bool choose_tiles(GcDevice *device, GcError *error) {
    const char *first = gc_step_plan.digest ? gc_step_plan.digest : "";
    const char *second = gc_evaluate_plan.digest ? gc_evaluate_plan.digest : "";
    size_t prefix = strlen(first) + strlen(second) + 1;
    size_t launches = (size_t)gc_step_plan.launch_count + (size_t)gc_evaluate_plan.launch_count;
    device->tiles = (char *)calloc(prefix + launches + 1, 1);
    if (!device->tiles)
        return GC_FAIL(error, "out of memory");
    snprintf(device->tiles, prefix + 1, "%s%s:", first, second);
    device->step.choices = device->tiles + prefix;
    device->evaluate.choices = device->step.choices + gc_step_plan.launch_count;
    return read_forced_variant(device, error) && choose_for(device, device->step, error) &&
           choose_for(device, device->evaluate, error);
}

static bool suits(const GcDevice *device, const Runner &runner, const char *tiles) {
    const char *choices = tiles + (runner.choices - device->tiles);
    for (int i = 0; i < runner.plan->launch_count; i++)
        if (!may_run(device, runner.plan->launches[i], choices[i] - '0'))
            return false;
    return true;
}

bool use_tiles(GcDevice *device, const char *tiles) {
    size_t length = strlen(device->tiles), prefix = (size_t)(device->step.choices - device->tiles);
    if (strlen(tiles) != length || strncmp(tiles, device->tiles, prefix) != 0 ||
        !suits(device, device->step, tiles) || !suits(device, device->evaluate, tiles))
        return false;
    memmove(device->tiles, tiles, length);
    return true;
}

bool launch_variant(const GcDevice *device, const Runner &runner, int launch,
                    const Variant &variant, int slot, GcError *error) {
    const LaunchPlan *plan = runner.plan;
    const char *record =
        device->slots + (size_t)slot * pace_of(device->model, plan, plan->batch).record_bytes;
    Step step = {(const Batch *)record,
                 record + sizeof(Batch),
                 device->state,
                 device->workspace,
                 device->block_memory,
                 device->tickets,
                 {}};
    for (int i = 0; i < plan->launches[launch].offset_count; i++)
        step.offsets[i] = plan->launches[launch].offsets[i];
    void *arguments[] = {&step};
    if (CUDA(cudaLaunchKernel(
            kernel_of(variant), dim3(variant.grid[0], variant.grid[1], variant.grid[2]),
            dim3(variant.threads), arguments, variant.shared_bytes, device->stream)))
        return true;
    gc_error_append(error, ", for %s (%s)", plan->launches[launch].name, variant.name);
    return false;
}

// A capture must end even if it has failed, and the first failure is the one to report.
bool finish_capture(GcDevice *device, bool queued, cudaGraphExec_t *graph, GcError *error) {
    GcError later;
    cudaGraph_t captured = nullptr;
    cudaError_t status = cudaStreamEndCapture(device->stream, &captured);
    bool ok = queued && cuda_succeeded(status, "cudaStreamEndCapture", error) &&
              CUDA(cudaGraphInstantiate(graph, captured, 0));
    if (!ok)
        error = &later;
    return (!captured || CUDA(cudaGraphDestroy(captured))) && ok;
}

bool destroy_graphs(cudaGraphExec_t *graphs, int count, GcError *error) {
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok &= !graphs[i] || CUDA(cudaGraphExecDestroy(graphs[i]));
        graphs[i] = nullptr;
    }
    return ok;
}
