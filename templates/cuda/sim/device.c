// The simulated device's identity and settings, its counters, and how failures are told.
// Settings are read from the environment at each use; docs/cuda-testing.md lists them.
#include "internal.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    int major, minor, processors, shared_kb;
} Architecture;

static const Architecture architectures[] = {
    {"sm_90", 9, 0, 132, 227}, {"sm_75", 7, 5, 40, 64},  {"sm_80", 8, 0, 108, 163},
    {"sm_86", 8, 6, 82, 99},   {"sm_89", 8, 9, 128, 99}, {"sm_120", 12, 0, 170, 99},
};

SimCounters sim_counters;
static cudaError_t last_error;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static _Noreturn void bad_setting(const char *name, const char *expected) {
    fprintf(stderr, "cuda-sim: %s is '%s', but must be %s\n", name, setting(name), expected);
    exit(2);
}

static uint64_t number_setting(const char *name, uint64_t otherwise) {
    const char *text = setting(name);
    if (!text)
        return otherwise;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        bad_setting(name, "a whole number");
    return value;
}

static const Architecture *architecture(void) {
    const char *name = setting("GRADCC_SIM_ARCH");
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++)
        if (!name || !strcmp(name, architectures[i].name))
            return &architectures[i];
    bad_setting("GRADCC_SIM_ARCH", "sm_75, sm_80, sm_86, sm_89, sm_90 or sm_120");
}

static cudaError_t driver_status(void) {
    const char *missing = setting("GRADCC_SIM_MISSING");
    if (!missing)
        return cudaSuccess;
    if (!strcmp(missing, "driver"))
        return cudaErrorInsufficientDriver;
    if (!strcmp(missing, "device"))
        return cudaErrorNoDevice;
    bad_setting("GRADCC_SIM_MISSING", "driver or device");
}

size_t sim_memory_limit(void) {
    return number_setting("GRADCC_SIM_MEMORY", UINT64_C(8) << 30);
}

size_t sim_shared_limit(void) {
    return (size_t)architecture()->shared_kb << 10;
}

bool sim_is_reversed(void) {
    const char *order = setting("GRADCC_SIM_ORDER");
    if (order && strcmp(order, "forward") != 0 && strcmp(order, "reverse") != 0)
        bad_setting("GRADCC_SIM_ORDER", "forward or reverse");
    return order && !strcmp(order, "reverse");
}

__attribute__((destructor)) static void write_counters(void) {
    const char *path = setting("GRADCC_SIM_COUNTERS");
    if (!path)
        return;
    FILE *file = fopen(path, "w");
    if (file) {
#define WRITE(before, name) fprintf(file, before "\"" #name "\": %" PRIu64, sim_counters.name)
        WRITE("{", calls);
        WRITE(", ", kernel_launches);
        WRITE(", ", graph_launches);
        WRITE(", ", kernels_run);
        WRITE(", ", host_waits);
        WRITE(", ", bytes_to_device);
        WRITE(", ", bytes_to_host);
        WRITE(", ", device_bytes);
        WRITE(", ", peak_device_bytes);
        WRITE(", ", pinned_bytes);
        fputs("}\n", file);
    }
    if (!file || fclose(file))
        fprintf(stderr, "cuda-sim: can't write %s: %s\n", path, strerror(errno));
}

static void say(const char *format, va_list arguments) {
    fputs("cuda-sim: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

cudaError_t sim_fail(cudaError_t status) {
    return last_error = status;
}

cudaError_t sim_refuse(cudaError_t status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return sim_fail(status);
}

void sim_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    sim_print_thread();
    abort();
}

void *sim_allocate(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        sim_fault("the host is out of memory");
    return memory;
}

cudaError_t sim_enter(void) {
    if (++sim_counters.calls == number_setting("GRADCC_SIM_FAIL_CALL", 0))
        return sim_fail(cudaErrorUnknown);
    cudaError_t status = driver_status();
    return status == cudaSuccess ? status : sim_fail(status);
}

cudaError_t cudaGetLastError(void) {
    cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}

const char *cudaGetErrorString(cudaError_t status) {
    switch (status) {
    case cudaSuccess:
        return "no error";
    case cudaErrorInvalidValue:
        return "invalid argument";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInvalidConfiguration:
        return "invalid launch size";
    case cudaErrorInsufficientDriver:
        return "the driver is missing or too old";
    case cudaErrorNoDevice:
        return "no device";
    case cudaErrorInvalidDevice:
        return "no such device";
    case cudaErrorNoKernelImageForDevice:
        return "the kernels were not compiled for this device";
    case cudaErrorInvalidResourceHandle:
        return "invalid handle";
    case cudaErrorIllegalState:
        return "not allowed in this state";
    case cudaErrorNotReady:
        return "not finished yet";
    case cudaErrorNotSupported:
        return "not supported";
    case cudaErrorStreamCaptureUnsupported:
        return "not allowed during a capture";
    case cudaErrorStreamCaptureInvalidated:
        return "an earlier error spoiled the capture";
    default:
        return "unknown error";
    }
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = driver_status() == cudaErrorInsufficientDriver ? 0 : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    TRY(sim_enter());
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return sim_enter();
}

cudaError_t cudaSetDevice(int device) {
    TRY(sim_enter());
    return device == 0 ? cudaSuccess : sim_fail(cudaErrorInvalidDevice);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
    TRY(cudaSetDevice(device));
    const Architecture *chip = architecture();
    *properties = (cudaDeviceProp){.major = chip->major,
                                   .minor = chip->minor,
                                   .multiProcessorCount = chip->processors,
                                   .sharedMemPerBlockOptin = sim_shared_limit()};
    snprintf(properties->name, sizeof properties->name, "simulated %s", chip->name);
    return cudaSuccess;
}
