// Runs a kernel: one block at a time, and one fiber for each of its threads.
//
// A thread runs until it must meet others, and a warp until the block's next barrier. So threads
// are as far out of step as CUDA allows, in one direction or, in the reverse order, in the other,
// and a read that no barrier separates from another thread's write is wrong in one of the two.
#define _GNU_SOURCE
#include "fiber.h"
#include "internal.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 16 };

typedef struct {
    const char *what;
    SimSite site;
    unsigned thread;
} Stop;

uint3 threadIdx, blockIdx, blockDim, gridDim;

static const SimLaunch *running;
static bool is_reversed;
static Fiber host, fibers[MAX_THREADS];
static Region shared;
static Stop first_of_warp, first_of_block; // where the first to arrive are waiting
static bool votes, outcome;

#ifdef SIM_ASAN
void __asan_set_error_report_callback(void (*callback)(const char *report));

static void add_to_report(const char *report) {
    (void)report;
    sim_print_thread();
}
#endif

bool sim_print_thread(void) {
    if (!running)
        return false;
    fprintf(stderr, "cuda-sim: in thread %u of block (%u, %u, %u)", threadIdx.x, blockIdx.x,
            blockIdx.y, blockIdx.z);
    Dl_info file;
    if (dladdr((void *)running->kernel, &file))
        fprintf(stderr, " of the kernel that `addr2line -Cfe %s %#tx` names", file.dli_fname,
                (char *)running->kernel - (char *)file.dli_fbase);
    fputc('\n', stderr);
    return true;
}

char *sim_shared_memory(void) {
    return shared.start;
}

UNCHECKED void sim_check_shared(const void *at, size_t bytes, SimSite site) {
    if (!sim_holds(&shared, at, bytes))
        sim_fault("%s:%d: byte %td is outside the block's %zu bytes of shared memory", site.file,
                  site.line, (const char *)at - shared.start, shared.bytes);
    if ((uintptr_t)at & (bytes - 1))
        sim_fault("%s:%d: byte %td of shared memory is not aligned to %zu", site.file, site.line,
                  (const char *)at - shared.start, bytes);
}

UNCHECKED static unsigned first_in(unsigned low, unsigned high) {
    return is_reversed ? high - 1 : low;
}

UNCHECKED static unsigned last_in(unsigned low, unsigned high) {
    return is_reversed ? low : high - 1;
}

UNCHECKED static void resume(unsigned thread) {
    Fiber *self = &fibers[threadIdx.x];
    threadIdx.x = thread;
    sim_switch_fiber(self, &fibers[thread]);
}

UNCHECKED static void resume_next(void) {
    resume(is_reversed ? threadIdx.x - 1 : threadIdx.x + 1);
}

static _Noreturn void report_divergence(const Stop *first, const char *what, SimSite site) {
    char places[2][512] = {"", ""};
    const SimSite sites[2] = {first->site, site};
    for (int i = 0; i < 2; i++)
        if (sites[i].line)
            snprintf(places[i], sizeof places[i], " at %s:%d", sites[i].file, sites[i].line);
    sim_fault("threads diverge: thread %u reached %s%s, but thread %u reached %s%s", first->thread,
              first->what, places[0], threadIdx.x, what, places[1]);
}

// The first of a group to stop says where, and the others must stop there too.
UNCHECKED static void join(Stop *first, bool is_first, const char *what, SimSite site) {
    if (is_first)
        *first = (Stop){what, site, threadIdx.x};
    else if (first->what != what || first->site.line != site.line ||
             (first->site.file != site.file && strcmp(first->site.file, site.file) != 0))
        report_divergence(first, what, site);
}

UNCHECKED void sim_meet_warp(const char *what, SimSite site, Collective finish) {
    unsigned low = threadIdx.x / WARP_LANES * WARP_LANES, high = low + WARP_LANES;
    if (high > blockDim.x)
        sim_fault("%s:%d: %s in a warp of only %u threads", site.file, site.line, what,
                  blockDim.x - low);
    join(&first_of_warp, threadIdx.x == first_in(low, high), what, site);
    if (threadIdx.x != last_in(low, high)) {
        resume_next();
        return;
    }
    finish();
    resume(first_in(low, high));
}

// True for the last thread to arrive, which must then resume one.
UNCHECKED static bool arrive_at(const char *what, SimSite site) {
    unsigned low = threadIdx.x / WARP_LANES * WARP_LANES;
    unsigned high = low + WARP_LANES < blockDim.x ? low + WARP_LANES : blockDim.x;
    join(&first_of_warp, threadIdx.x == first_in(low, high), what, site);
    join(&first_of_block, threadIdx.x == first_in(0, blockDim.x), what, site);
    return threadIdx.x == last_in(0, blockDim.x);
}

UNCHECKED bool sim_block_barrier(bool vote, SimSite site) {
    votes |= vote;
    if (arrive_at("a block barrier", site)) {
        outcome = votes;
        votes = false;
        resume(first_in(0, blockDim.x));
    } else {
        resume_next();
    }
    return outcome;
}

// A fiber serves the same thread of every block of every launch.
UNCHECKED static void run_thread(void) {
    for (;;) {
        running->call(running->kernel, running->argument);
        sim_end_copies();
        if (arrive_at("the kernel's end", (SimSite){"", 0}))
            sim_switch_fiber(&fibers[threadIdx.x], &host);
        else
            resume_next();
    }
}

static void prepare(const SimLaunch *launch) {
    if (!shared.start) {
        shared = sim_map(MAX_SHARED_BYTES, SHARED_ALIGNMENT);
        if (!shared.start)
            sim_fault("the host is out of memory");
#ifdef SIM_ASAN
        __asan_set_error_report_callback(add_to_report);
#endif
    }
    sim_resize(&shared, launch->shared_bytes, SHARED_ALIGNMENT);
    for (unsigned thread = 0; thread < launch->block.x; thread++)
        if (!fibers[thread].stack)
            sim_create_fiber(&fibers[thread], run_thread);
    sim_explain_crashes();
    is_reversed = sim_is_reversed();
    blockDim = launch->block;
    gridDim = launch->grid;
}

void sim_run_grid(const SimLaunch *launch) {
    prepare(launch);
    running = launch;
    uint64_t layer = (uint64_t)gridDim.x * gridDim.y, blocks = layer * gridDim.z;
    for (uint64_t done = 0; done < blocks; done++) {
        uint64_t block = is_reversed ? blocks - 1 - done : done;
        blockIdx = (uint3){(unsigned)(block % gridDim.x), (unsigned)(block % layer / gridDim.x),
                           (unsigned)(block / layer)};
        memset(shared.start, POISON, shared.bytes);
        threadIdx.x = first_in(0, blockDim.x);
        sim_switch_fiber(&host, &fibers[threadIdx.x]);
    }
    running = NULL;
    sim_counters.kernels_run++;
}
