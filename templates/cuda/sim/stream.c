// Streams, events and graphs. Nothing runs until the host waits, and then as little as CUDA
// promises, so a missing wait leaves NaN or stale data. In the reverse order the other streams run
// as early as they may instead, which shows a buffer that is overwritten while still in use.
#define _POSIX_C_SOURCE 200809L
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    Work *first, *last;
} Queue;

struct SimGraph {
    Queue nodes;
};

struct SimGraphExec {
    Queue nodes;
};

// Never freed, since events and waits refer to it.
struct SimStream {
    struct SimStream *next;
    Queue pending, captured;
    uint64_t issued, done;
    bool is_destroyed, is_capturing, is_spoiled, is_advancing;
};

struct SimEvent {
    Position recorded;
    double milliseconds;
};

static struct SimStream default_stream, *streams = &default_stream;
static double busy_milliseconds; // the device's clock, which stands still while the host works

static void *duplicate(const void *from, size_t bytes) {
    return memcpy(sim_allocate(bytes), from, bytes);
}

static Work *append(Queue *queue, const Work *work) {
    Work *added = duplicate(work, sizeof *work);
    added->next = NULL;
    if (work->kind == WORK_KERNEL)
        added->launch.argument = duplicate(work->launch.argument, work->launch.argument_bytes);
    *(queue->first ? &queue->last->next : &queue->first) = added;
    return queue->last = added;
}

static void drop_first(Queue *queue) {
    Work *work = queue->first;
    queue->first = work->next;
    free(work->launch.argument);
    free(work->snapshot);
    free(work);
}

static void clear(Queue *queue) {
    while (queue->first)
        drop_first(queue);
}

static void enqueue(cudaStream_t stream, const Work *work) {
    Work *added = append(&stream->pending, work);
    if (work->kind == WORK_COPY && work->direction == cudaMemcpyHostToDevice)
        added->snapshot = duplicate(work->from, work->bytes);
    stream->issued++;
}

static bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
    return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

// What the device itself writes to a pending upload's source is no fault of the host's.
static void refresh_snapshots(const Work *download) {
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        for (Work *work = stream->pending.first; work; work = work->next)
            if (work->snapshot && !work->is_pageable &&
                overlap(work->from, work->bytes, download->to, download->bytes))
                memcpy(work->snapshot, work->from, work->bytes);
}

static void run_copy(const Work *work) {
    if (work->snapshot && !work->is_pageable &&
        memcmp(work->snapshot, work->from, work->bytes) != 0)
        sim_fault("the host changed the %zu pinned bytes at %p while a copy of them was pending",
                  work->bytes, work->from);
    memcpy(work->to, work->snapshot ? work->snapshot : work->from, work->bytes);
    if (work->direction == cudaMemcpyHostToDevice)
        sim_counters.bytes_to_device += work->bytes;
    if (work->direction == cudaMemcpyDeviceToHost) {
        sim_counters.bytes_to_host += work->bytes;
        refresh_snapshots(work);
    }
}

static double now_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void run_first(cudaStream_t stream) {
    const Work *work = stream->pending.first;
    double start = now_milliseconds();
    if (work->kind == WORK_KERNEL)
        sim_run_grid(&work->launch);
    else if (work->kind == WORK_COPY)
        run_copy(work);
    else if (work->kind == WORK_FILL)
        memset(work->to, work->value, work->bytes);
    else if (work->kind == WORK_RECORD && work->event)
        work->event->milliseconds = busy_milliseconds;
    busy_milliseconds += now_milliseconds() - start;
    drop_first(&stream->pending);
    stream->done++;
}

static bool is_reached(Position position) {
    return !position.stream || position.stream->done >= position.count;
}

static void run_idle_streams(void) {
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        while (!stream->is_advancing && stream->pending.first &&
               is_reached(stream->pending.first->awaited))
            run_first(stream);
}

// A wait is for earlier work only, so the recursion ends.
static void advance_to(Position goal, bool others_first) {
    while (!is_reached(goal)) {
        cudaStream_t stream = goal.stream;
        bool was_advancing = stream->is_advancing;
        stream->is_advancing = true;
        if (others_first)
            run_idle_streams();
        const Work *first = stream->pending.first;
        if (is_reached(first->awaited))
            run_first(stream);
        else
            advance_to(first->awaited, others_first);
        stream->is_advancing = was_advancing;
    }
}

static void run_until(Position goal) {
    if (is_reached(goal))
        return;
    sim_open_device_memory(true);
    advance_to(goal, sim_is_reversed());
    sim_open_device_memory(false);
}

static Position end_of(cudaStream_t stream) {
    stream = stream ? stream : &default_stream;
    return (Position){stream, stream->issued};
}

void sim_finish_stream(cudaStream_t stream) {
    sim_counters.host_waits++;
    run_until(end_of(stream));
}

void sim_finish_all(void) {
    sim_counters.host_waits++;
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        run_until(end_of(stream));
}

static cudaError_t resolve(cudaStream_t *stream) {
    if (!*stream)
        *stream = &default_stream;
    if ((*stream)->is_destroyed)
        return sim_refuse(cudaErrorInvalidResourceHandle, "the stream has been destroyed");
    return cudaSuccess;
}

static cudaError_t forbid_while_capturing(cudaStream_t stream, const char *call) {
    if (!stream->is_capturing)
        return cudaSuccess;
    stream->is_spoiled = true;
    return sim_refuse(cudaErrorStreamCaptureUnsupported, "%s is not allowed during a capture",
                      call);
}

// Starts a call that can't be part of a graph.
static cudaError_t enter_uncaptured(cudaStream_t *stream, const char *call) {
    TRY(sim_enter());
    TRY(resolve(stream));
    return forbid_while_capturing(*stream, call);
}

cudaError_t sim_forbid_in_capture(const char *call) {
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        TRY(forbid_while_capturing(stream, call));
    return cudaSuccess;
}

cudaError_t sim_issue(cudaStream_t stream, const Work *work) {
    TRY(resolve(&stream));
    if (stream->is_spoiled)
        return sim_fail(cudaErrorStreamCaptureInvalidated);
    if (stream->is_capturing) {
        append(&stream->captured, work);
    } else {
        sim_counters.kernel_launches += work->kind == WORK_KERNEL;
        enqueue(stream, work);
    }
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    TRY(sim_enter());
    if (flags != cudaStreamNonBlocking)
        return sim_refuse(cudaErrorNotSupported, "only non-blocking streams are simulated");
    *stream = sim_allocate(sizeof **stream);
    (*stream)->next = streams;
    streams = *stream;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    TRY(enter_uncaptured(&stream, __func__));
    if (stream == &default_stream)
        return sim_refuse(cudaErrorInvalidResourceHandle, "the default stream can't be destroyed");
    stream->is_destroyed = true;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    TRY(sim_enter());
    TRY(resolve(&stream));
    TRY(sim_forbid_in_capture(__func__));
    sim_finish_stream(stream);
    return cudaSuccess;
}

// Events. CUDA lets them join streams inside a capture; here a graph is one chain.

static cudaError_t check_event(cudaEvent_t event) {
    return event ? cudaSuccess : sim_refuse(cudaErrorInvalidResourceHandle, "the event is null");
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    TRY(sim_enter());
    *event = sim_allocate(sizeof **event);
    return cudaSuccess;
}

static void forget_pending_record(cudaEvent_t event) {
    if (is_reached(event->recorded))
        return;
    for (Work *work = event->recorded.stream->pending.first; work; work = work->next)
        if (work->event == event)
            work->event = NULL;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    TRY(sim_enter());
    TRY(check_event(event));
    forget_pending_record(event);
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    TRY(enter_uncaptured(&stream, __func__));
    TRY(check_event(event));
    forget_pending_record(event);
    enqueue(stream, &(Work){.kind = WORK_RECORD, .event = event});
    event->recorded = end_of(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    TRY(enter_uncaptured(&stream, __func__));
    TRY(check_event(event));
    if (flags)
        return sim_refuse(cudaErrorNotSupported, "%s takes no flags here", __func__);
    enqueue(stream, &(Work){.kind = WORK_WAIT, .awaited = event->recorded});
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    TRY(sim_enter());
    TRY(check_event(event));
    TRY(sim_forbid_in_capture(__func__));
    sim_counters.host_waits++;
    run_until(event->recorded);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    TRY(sim_enter());
    TRY(check_event(start));
    TRY(check_event(end));
    if (!start->recorded.stream || !end->recorded.stream)
        return sim_refuse(cudaErrorInvalidResourceHandle, "an event has not been recorded");
    if (!is_reached(start->recorded) || !is_reached(end->recorded))
        return cudaErrorNotReady;
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return cudaSuccess;
}

// Graphs. They hold the values of kernels' arguments, and the addresses of copies.

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    (void)mode; // the modes differ only for other host threads
    TRY(sim_enter());
    TRY(resolve(&stream));
    if (stream == &default_stream)
        return sim_refuse(cudaErrorStreamCaptureUnsupported,
                          "the default stream can't be captured");
    if (stream->is_capturing)
        return sim_refuse(cudaErrorIllegalState, "the stream is already being captured");
    stream->is_capturing = true;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    cudaError_t status = sim_enter();
    TRY(resolve(&stream));
    if (!stream->is_capturing)
        return sim_refuse(cudaErrorIllegalState, "the stream is not being captured");
    if (stream->is_spoiled)
        status = sim_fail(cudaErrorStreamCaptureInvalidated);
    *graph = NULL;
    if (status == cudaSuccess) {
        *graph = sim_allocate(sizeof **graph);
        (*graph)->nodes = stream->captured;
        stream->captured = (Queue){0};
    }
    clear(&stream->captured);
    stream->is_capturing = stream->is_spoiled = false;
    return status;
}

static cudaError_t enter_with_graph(const void *graph) {
    TRY(sim_enter());
    return graph ? cudaSuccess : sim_refuse(cudaErrorInvalidValue, "the graph is null");
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph,
                                 unsigned long long flags) {
    TRY(enter_with_graph(graph));
    if (flags)
        return sim_refuse(cudaErrorNotSupported, "%s takes no flags here", __func__);
    *instance = sim_allocate(sizeof **instance);
    for (const Work *node = graph->nodes.first; node; node = node->next)
        append(&(*instance)->nodes, node);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
    TRY(enter_with_graph(instance));
    TRY(resolve(&stream));
    TRY(forbid_while_capturing(stream, __func__));
    sim_counters.graph_launches++;
    for (const Work *node = instance->nodes.first; node; node = node->next)
        enqueue(stream, node);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    TRY(enter_with_graph(graph));
    clear(&graph->nodes);
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
    TRY(enter_with_graph(instance));
    clear(&instance->nodes);
    free(instance);
    return cudaSuccess;
}
