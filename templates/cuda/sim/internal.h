// What the simulator's files share.
#ifndef GRADCC_SIM_INTERNAL_H
#define GRADCC_SIM_INTERNAL_H

#include "cuda_runtime.h"

#if defined(__SANITIZE_ADDRESS__)
#define SIM_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SIM_ASAN 1
#endif
#endif

// For inner loops whose operands are already checked.
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        cudaError_t tried = (call);                                                                \
        if (tried != cudaSuccess)                                                                  \
            return tried;                                                                          \
    } while (0)

enum { WARP_LANES = 32, MAX_THREADS = 1024, MAX_SHARED_BYTES = 227 << 10 };

// Fills undefined memory: NaN in every floating-point type, and -1 as an integer.
enum { POISON = 0xFF };

// device.c: the settings, and how failures are told.

size_t sim_memory_limit(void);
size_t sim_shared_limit(void);
bool sim_is_reversed(void);
// Starts every call of the API.
SIM_STATUS sim_enter(void);
// Records the status for cudaGetLastError, and returns it.
SIM_STATUS sim_fail(cudaError_t status);
// The same, for a misuse, with the reason on stderr.
PRINTF(2) SIM_STATUS sim_refuse(cudaError_t status, const char *format, ...);
PRINTF(1) _Noreturn void sim_fault(const char *format, ...);
// Zeroed, and never null.
void *sim_allocate(size_t bytes);

// pages.c: memory between guard pages.

typedef struct {
    char *start; // null if the system has no memory
    size_t bytes;
    char *pages;
    size_t page_bytes;
} Region;

// Ends as near to the upper guard as `alignment` allows.
Region sim_map(size_t bytes, size_t alignment);
void sim_unmap(Region region);
// Moves the start, within the same pages.
void sim_resize(Region *region, size_t bytes, size_t alignment);
void sim_set_accessible(Region region, bool accessible);
// Whether the address is in the pages or their guards.
bool sim_is_near(Region region, const void *at);

UNCHECKED static inline bool sim_holds(const Region *region, const void *at, size_t bytes) {
    uintptr_t offset = (uintptr_t)at - (uintptr_t)region->start;
    return offset < region->bytes && bytes <= region->bytes - offset;
}

// memory.c: allocations.

bool sim_is_device_memory(const void *at, size_t bytes);
// Device memory can be touched only while it is open.
void sim_open_device_memory(bool open);
// Makes a segmentation fault say which thread caused it, or that the host touched device memory.
void sim_explain_crashes(void);

// grid.c: runs kernels.

void sim_run_grid(const SimLaunch *launch);
// Prints which thread is running; false if none is.
bool sim_print_thread(void);
void sim_check_shared(const void *at, size_t bytes, SimSite site);

// Suspends the thread until all of its warp are here. The last to arrive calls `finish`.
typedef void (*Collective)(void);
void sim_meet_warp(const char *what, SimSite site, Collective finish);

// copy_async.c

// Faults if the running thread, which has returned, has copies in flight.
void sim_end_copies(void);

// stream.c: work that is issued and not yet run.

typedef enum { WORK_KERNEL, WORK_COPY, WORK_FILL, WORK_RECORD, WORK_WAIT } WorkKind;

// Reached once `stream` has run `count` pieces of work.
typedef struct {
    cudaStream_t stream;
    uint64_t count;
} Position;

typedef struct Work {
    struct Work *next;
    WorkKind kind;
    SimLaunch launch;
    void *to;
    const void *from;
    size_t bytes;
    cudaMemcpyKind direction;
    bool is_pageable;
    void *snapshot; // of a source on the host, when the copy was issued
    int value;
    cudaEvent_t event;
    Position awaited;
} Work;

// Queues or captures a copy of the work, with its argument's present value.
SIM_STATUS sim_issue(cudaStream_t stream, const Work *work);
// Fails, and spoils the capture, if any stream is being captured.
SIM_STATUS sim_forbid_in_capture(const char *call);
// The host waits.
void sim_finish_stream(cudaStream_t stream);
void sim_finish_all(void);

#endif
