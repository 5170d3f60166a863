// The simulator's stand-in for the CUDA toolkit's header: the part of the runtime API, and of the
// language, that gradcc's programs use. It serves one host thread.
//
// It is as unhelpful as CUDA may be. Work runs only when the host waits for it, and the default
// stream is ordered with no other. What a GPU would refuse returns CUDA's status, with the reason
// on stderr; what a GPU leaves undefined aborts the program.
#ifndef GRADCC_SIM_CUDA_RUNTIME_H
#define GRADCC_SIM_CUDA_RUNTIME_H

#include "simt.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CUDART_VERSION 13000

typedef enum {
    cudaSuccess = 0,
    cudaErrorInvalidValue = 1,
    cudaErrorMemoryAllocation = 2,
    cudaErrorInvalidConfiguration = 9,
    cudaErrorStubLibrary = 34,
    cudaErrorInsufficientDriver = 35,
    cudaErrorInvalidDeviceFunction = 98,
    cudaErrorNoDevice = 100,
    cudaErrorInvalidDevice = 101,
    cudaErrorNoKernelImageForDevice = 209,
    cudaErrorUnsupportedPtxVersion = 222,
    cudaErrorInvalidResourceHandle = 400,
    cudaErrorIllegalState = 401,
    cudaErrorNotReady = 600,
    cudaErrorNotSupported = 801,
    cudaErrorStreamCaptureUnsupported = 900,
    cudaErrorStreamCaptureInvalidated = 901,
    cudaErrorUnknown = 999,
} cudaError_t;

typedef enum cudaMemcpyKind {
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost = 2,
    cudaMemcpyDeviceToDevice = 3,
} cudaMemcpyKind;

typedef enum cudaStreamCaptureMode {
    cudaStreamCaptureModeGlobal = 0,
    cudaStreamCaptureModeThreadLocal = 1,
} cudaStreamCaptureMode;

typedef enum cudaFuncAttribute {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8
} cudaFuncAttribute;

enum { cudaStreamNonBlocking = 1 };

typedef struct cudaDeviceProp {
    char name[256];
    int major, minor;
    int multiProcessorCount;
    size_t sharedMemPerBlockOptin;
} cudaDeviceProp;

typedef struct cudaFuncAttributes {
    size_t sharedSizeBytes;
    int maxThreadsPerBlock, maxDynamicSharedSizeBytes;
} cudaFuncAttributes;

typedef struct SimStream *cudaStream_t;
typedef struct SimEvent *cudaEvent_t;
typedef struct SimGraph *cudaGraph_t;
typedef struct SimGraphExec *cudaGraphExec_t;

// The compiler warns of a status that nobody looks at.
#define SIM_STATUS __attribute__((warn_unused_result)) cudaError_t

const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError(void);
SIM_STATUS cudaDriverGetVersion(int *version);
SIM_STATUS cudaGetDeviceCount(int *count);
SIM_STATUS cudaGetDevice(int *device);
SIM_STATUS cudaSetDevice(int device);
SIM_STATUS cudaGetDeviceProperties(cudaDeviceProp *properties, int device);

SIM_STATUS cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
SIM_STATUS cudaMalloc(void **pointer, size_t bytes);
SIM_STATUS cudaMallocHost(void **pointer, size_t bytes);
SIM_STATUS cudaFree(void *pointer);
SIM_STATUS cudaFreeHost(void *pointer);
SIM_STATUS cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind);
SIM_STATUS cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                           cudaStream_t stream);
SIM_STATUS cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream);

SIM_STATUS cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
SIM_STATUS cudaStreamDestroy(cudaStream_t stream);
SIM_STATUS cudaStreamSynchronize(cudaStream_t stream);
SIM_STATUS cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
SIM_STATUS cudaEventCreate(cudaEvent_t *event);
SIM_STATUS cudaEventDestroy(cudaEvent_t event);
SIM_STATUS cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
SIM_STATUS cudaEventSynchronize(cudaEvent_t event);
SIM_STATUS cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end);

SIM_STATUS cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
SIM_STATUS cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
SIM_STATUS cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph,
                                unsigned long long flags);
SIM_STATUS cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream);
SIM_STATUS cudaGraphDestroy(cudaGraph_t graph);
SIM_STATUS cudaGraphExecDestroy(cudaGraphExec_t instance);

// What the templates below call, with the kernel's type erased.
SIM_STATUS sim_get_attributes(cudaFuncAttributes *attributes, SimKernel kernel);
SIM_STATUS sim_set_attribute(SimKernel kernel, cudaFuncAttribute attribute, int value);
SIM_STATUS sim_launch(const SimLaunch *launch, cudaStream_t stream);

// Since the program started. GRADCC_SIM_COUNTERS names a file that gets them, as JSON, at exit.
typedef struct {
    uint64_t calls;           // of the functions above that can fail
    uint64_t kernel_launches; // issued one by one; not those in graphs
    uint64_t graph_launches;
    uint64_t kernels_run;
    uint64_t host_waits; // calls that may block the host until the device is done
    uint64_t bytes_to_device, bytes_to_host;
    uint64_t device_bytes, peak_device_bytes, pinned_bytes;
} SimCounters;

extern SimCounters sim_counters;

#ifdef __cplusplus
}

struct dim3 : uint3 {
    constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
        : uint3{width, height, depth} {
    }
};

template <class T> SIM_STATUS cudaMalloc(T **pointer, size_t bytes) {
    return cudaMalloc((void **)pointer, bytes);
}

template <class T> SIM_STATUS cudaMallocHost(T **pointer, size_t bytes) {
    return cudaMallocHost((void **)pointer, bytes);
}

template <class Argument>
SIM_STATUS cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*kernel)(Argument)) {
    return sim_get_attributes(attributes, (SimKernel)kernel);
}

template <class Argument>
SIM_STATUS cudaFuncSetAttribute(void (*kernel)(Argument), cudaFuncAttribute attribute, int value) {
    return sim_set_attribute((SimKernel)kernel, attribute, value);
}

// A kernel has one parameter, which may be a struct.
template <class Argument>
SIM_STATUS cudaLaunchKernel(void (*kernel)(Argument), dim3 grid, dim3 block, void **arguments,
                            size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
    static_assert(sizeof(Argument) <= 4096, "a kernel's parameters take at most 4 KB");
    static_assert(alignof(Argument) <= 16, "the simulator aligns a kernel's parameter to 16");
    auto call = [](SimKernel erased, const void *argument) {
        ((void (*)(Argument))erased)(*(const Argument *)argument);
    };
    SimLaunch launch = {(SimKernel)kernel, call, arguments[0], sizeof(Argument), grid, block,
                        shared_bytes};
    return sim_launch(&launch, stream);
}

// NOLINTBEGIN(bugprone-reserved-identifier): they are CUDA's
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// NOLINTEND(bugprone-reserved-identifier)

#endif

#endif
