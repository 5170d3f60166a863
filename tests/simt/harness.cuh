// Shared by this folder's programs, which compile for the simulator and for a GPU.
#ifndef GRADCC_TESTS_SIMT_HARNESS_CUH
#define GRADCC_TESTS_SIMT_HARNESS_CUH

#include "kernels/ptx.cuh"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check_status(call, #call)

static inline void check_status(cudaError_t status, const char *call) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "%s: CUDA error %d, %s\n", call, (int)status, cudaGetErrorString(status));
    exit(1);
}

static inline cudaStream_t new_stream() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

template <class T> static T *new_on_device(size_t count) {
    T *values;
    CHECK(cudaMalloc(&values, count * sizeof(T)));
    return values;
}

template <class T> static void upload(T *to, const T *from, size_t count, cudaStream_t stream) {
    CHECK(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyHostToDevice, stream));
}

template <class T> static void download(T *to, const T *from, size_t count, cudaStream_t stream) {
    CHECK(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToHost, stream));
}

template <class Argument>
static void launch(void (*kernel)(Argument), Argument argument, dim3 grid, unsigned threads,
                   size_t shared_bytes, cudaStream_t stream) {
    void *arguments[] = {&argument};
    CHECK(cudaLaunchKernel(kernel, grid, threads, arguments, shared_bytes, stream));
}

// The code of `run` is right, unless it is told to plant its fault.
struct Scenario {
    const char *name;
    void (*run)(bool planted);
};

// PROGRAM NAME [planted]
template <size_t COUNT>
static int run_scenario(const Scenario (&scenarios)[COUNT], int argc, char **argv) {
    for (const Scenario &scenario : scenarios) {
        if (argc > 1 && !strcmp(argv[1], scenario.name)) {
            scenario.run(argc > 2);
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return 2;
}

static inline void expect(float found, float wanted) {
    if (found == wanted)
        return;
    fprintf(stderr, "wrong result: %s\n", isnan(found) ? "NaN" : "a number");
    exit(1);
}

#endif
