// Checks a launch against the simulated architecture's limits.
#include "internal.h"

enum { SHARED_WITHOUT_OPT_IN = 48 << 10, MAX_GRID_YZ = 65535, OLDEST_MAJOR = 8 };

typedef struct OptIn {
    struct OptIn *next;
    SimKernel kernel;
    size_t shared_bytes;
} OptIn;

static OptIn *opt_ins;

static OptIn *opt_in_of(SimKernel kernel) {
    for (OptIn *opt_in = opt_ins; opt_in; opt_in = opt_in->next)
        if (opt_in->kernel == kernel)
            return opt_in;
    OptIn *added = sim_allocate(sizeof *added);
    *added = (OptIn){opt_ins, kernel, SHARED_WITHOUT_OPT_IN};
    return opt_ins = added;
}

// Starts a call that needs the kernels' code, which an older device can't load.
static cudaError_t load_kernels(void) {
    cudaDeviceProp properties;
    TRY(cudaGetDeviceProperties(&properties, 0));
    return properties.major < OLDEST_MAJOR ? sim_fail(cudaErrorNoKernelImageForDevice)
                                           : cudaSuccess;
}

cudaError_t sim_get_attributes(cudaFuncAttributes *attributes, SimKernel kernel) {
    TRY(load_kernels());
    *attributes = (cudaFuncAttributes){
        .maxThreadsPerBlock = MAX_THREADS,
        .maxDynamicSharedSizeBytes = (int)opt_in_of(kernel)->shared_bytes,
    };
    return cudaSuccess;
}

cudaError_t sim_set_attribute(SimKernel kernel, cudaFuncAttribute attribute, int value) {
    (void)attribute; // there is only one
    TRY(load_kernels());
    if (value < 0 || (size_t)value > sim_shared_limit())
        return sim_refuse(cudaErrorInvalidValue,
                          "%d bytes of shared memory are more than this device's %zu", value,
                          sim_shared_limit());
    opt_in_of(kernel)->shared_bytes = (size_t)value;
    return cudaSuccess;
}

cudaError_t sim_launch(const SimLaunch *launch, cudaStream_t stream) {
    TRY(load_kernels());
    uint3 grid = launch->grid, block = launch->block;
    if (!grid.x || !grid.y || !grid.z || grid.x > INT32_MAX || grid.y > MAX_GRID_YZ ||
        grid.z > MAX_GRID_YZ)
        return sim_refuse(cudaErrorInvalidConfiguration, "a grid can't be %u x %u x %u", grid.x,
                          grid.y, grid.z);
    if (!block.x || block.x > MAX_THREADS || block.y != 1 || block.z != 1)
        return sim_refuse(cudaErrorInvalidConfiguration,
                          "a block must have 1 to %d threads along x, not %u x %u x %u",
                          MAX_THREADS, block.x, block.y, block.z);
    size_t allowed = opt_in_of(launch->kernel)->shared_bytes;
    if (launch->shared_bytes > allowed)
        return sim_refuse(cudaErrorInvalidValue,
                          "the launch asks for %zu bytes of shared memory, but the kernel has "
                          "opted in to %zu",
                          launch->shared_bytes, allowed);
    return sim_issue(stream, &(Work){.kind = WORK_KERNEL, .launch = *launch});
}
