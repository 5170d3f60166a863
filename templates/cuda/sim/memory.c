// Device and pinned memory. Both start as NaN. Device memory is mapped only while the device runs,
// so host code that touches it faults as it would beside a GPU.
#define _DEFAULT_SOURCE
#include "internal.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256 };

typedef struct Allocation {
    struct Allocation *next;
    Region region;
} Allocation;

static Allocation *on_device, *pinned;
static struct sigaction earlier_action;

UNCHECKED static bool is_inside(const Allocation *list, const void *at, size_t bytes) {
    for (; list; list = list->next)
        if (sim_holds(&list->region, at, bytes))
            return true;
    return false;
}

// The linker's names for the ends of the section that holds every DEVICE_TABLE, if there is one.
extern const char tables_start[] __asm__("__start_sim_tables") __attribute__((weak));
extern const char tables_end[] __asm__("__stop_sim_tables") __attribute__((weak));

bool sim_is_device_memory(const void *at, size_t bytes) {
    return is_inside(on_device, at, bytes) ||
           ((uintptr_t)at >= (uintptr_t)tables_start && (uintptr_t)at < (uintptr_t)tables_end &&
            bytes <= (uintptr_t)tables_end - (uintptr_t)at);
}

void sim_check_global(const void *at, size_t bytes, SimSite site) {
    if (!sim_is_device_memory(at, bytes))
        sim_fault("%s:%d: %p is outside device memory", site.file, site.line, at);
    if ((uintptr_t)at & (bytes - 1))
        sim_fault("%s:%d: %p is not aligned to %zu bytes", site.file, site.line, at, bytes);
}

void sim_open_device_memory(bool open) {
    for (const Allocation *allocation = on_device; allocation; allocation = allocation->next)
        sim_set_accessible(allocation->region, open);
}

// The program is about to die, which excuses stdio in a signal handler.
static void explain_crash(int number, siginfo_t *info, void *context) {
    (void)context;
    const Allocation *near = on_device;
    while (near && !sim_is_near(near->region, info->si_addr))
        near = near->next;
    if (near && sim_holds(&near->region, info->si_addr, 1))
        fprintf(stderr, "cuda-sim: host code touched device memory at %p\n", info->si_addr);
    else if (near)
        fprintf(stderr, "cuda-sim: an access out of bounds, at byte %td of an allocation of %zu\n",
                (char *)info->si_addr - near->region.start, near->region.bytes);
    sim_print_thread();
    sigaction(number, &earlier_action, NULL); // which gets the fault when it happens again
}

void sim_explain_crashes(void) {
    struct sigaction action = {.sa_sigaction = explain_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction present;
    if (!sigaction(SIGSEGV, &action, &present) && present.sa_sigaction != explain_crash)
        earlier_action = present;
}

static cudaError_t allocate(Allocation **list, void **pointer, size_t bytes, uint64_t *in_use) {
    *pointer = NULL;
    if (bytes == 0)
        return cudaSuccess;
    Region region = sim_map(bytes, ALIGNMENT);
    if (!region.start)
        return sim_fail(cudaErrorMemoryAllocation);
    memset(region.start, POISON, bytes);
    sim_set_accessible(region, list != &on_device);
    Allocation *allocation = sim_allocate(sizeof *allocation);
    *allocation = (Allocation){*list, region};
    *list = allocation;
    *in_use += bytes;
    *pointer = region.start;
    return cudaSuccess;
}

static cudaError_t release(const char *call, Allocation **list, void *pointer, uint64_t *in_use) {
    TRY(sim_enter());
    TRY(sim_forbid_in_capture(call));
    if (!pointer)
        return cudaSuccess;
    while (*list && (*list)->region.start != pointer)
        list = &(*list)->next;
    Allocation *allocation = *list;
    if (!allocation)
        return sim_refuse(cudaErrorInvalidValue, "%s: %p is not its allocation", call, pointer);
    sim_finish_all();
    *list = allocation->next;
    *in_use -= allocation->region.bytes;
    sim_unmap(allocation->region);
    free(allocation);
    return cudaSuccess;
}

static size_t free_bytes_now(void) {
    size_t limit = sim_memory_limit();
    return limit > sim_counters.device_bytes ? limit - sim_counters.device_bytes : 0;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    TRY(sim_enter());
    *free_bytes = free_bytes_now();
    *total_bytes = sim_memory_limit();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    TRY(sim_enter());
    TRY(sim_forbid_in_capture(__func__));
    if (bytes > free_bytes_now())
        return sim_fail(cudaErrorMemoryAllocation);
    sim_explain_crashes();
    TRY(allocate(&on_device, pointer, bytes, &sim_counters.device_bytes));
    if (sim_counters.peak_device_bytes < sim_counters.device_bytes)
        sim_counters.peak_device_bytes = sim_counters.device_bytes;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
    TRY(sim_enter());
    TRY(sim_forbid_in_capture(__func__));
    return allocate(&pinned, pointer, bytes, &sim_counters.pinned_bytes);
}

cudaError_t cudaFree(void *pointer) {
    return release(__func__, &on_device, pointer, &sim_counters.device_bytes);
}

cudaError_t cudaFreeHost(void *pointer) {
    return release(__func__, &pinned, pointer, &sim_counters.pinned_bytes);
}

static cudaError_t check_side(const char *side, const void *at, size_t bytes, bool is_device) {
    if (is_device && !sim_is_device_memory(at, bytes))
        return sim_refuse(cudaErrorInvalidValue,
                          "the %s, %zu bytes at %p, is not inside one device allocation", side,
                          bytes, at);
    if (!is_device && (!at || sim_is_device_memory(at, 1)))
        return sim_refuse(cudaErrorInvalidValue, "the %s, %p, is not host memory", side, at);
    if (is_inside(pinned, at, 1) && !is_inside(pinned, at, bytes))
        return sim_refuse(cudaErrorInvalidValue,
                          "the %s, %zu bytes at %p, runs past its pinned allocation", side, bytes,
                          at);
    return cudaSuccess;
}

static cudaError_t copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                        cudaStream_t stream, bool is_async) {
    TRY(sim_enter());
    if (bytes == 0)
        return cudaSuccess;
    bool is_upload = kind == cudaMemcpyHostToDevice, is_download = kind == cudaMemcpyDeviceToHost;
    TRY(check_side("source", from, bytes, !is_upload));
    TRY(check_side("destination", to, bytes, !is_download));
    bool is_pageable =
        (is_upload || is_download) && !is_inside(pinned, is_upload ? from : to, bytes);
    if (is_pageable || !is_async)
        TRY(sim_forbid_in_capture("a copy that blocks the host"));
    TRY(sim_issue(stream, &(Work){.kind = WORK_COPY,
                                  .to = to,
                                  .from = from,
                                  .bytes = bytes,
                                  .direction = kind,
                                  .is_pageable = is_pageable}));
    // Even cudaMemcpy returns from a pageable upload once the source is staged, before it arrives.
    if (is_pageable && is_upload)
        sim_counters.host_waits++;
    else if (is_pageable || (!is_async && kind != cudaMemcpyDeviceToDevice))
        sim_finish_stream(stream);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return copy(to, from, bytes, kind, NULL, false);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return copy(to, from, bytes, kind, stream, true);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    TRY(sim_enter());
    if (bytes == 0)
        return cudaSuccess;
    TRY(check_side("destination", to, bytes, true));
    return sim_issue(stream, &(Work){.kind = WORK_FILL, .to = to, .bytes = bytes, .value = value});
}
