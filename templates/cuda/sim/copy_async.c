// cp.async. The data may arrive at any time between the copy's start and the wait for it, so the
// destination is NaN from the one to the other.
#include "internal.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *to;
    const char *from;
    int bytes, valid_bytes;
    uint64_t group;
    SimSite site;
} Copy;

// One thread's copies in flight, oldest first.
typedef struct {
    Copy *copies;
    size_t count, capacity;
    uint64_t committed_groups;
} InFlight;

static InFlight in_flight[MAX_THREADS];

UNCHECKED void sim_copy_async(void *to, const void *from, int bytes, int valid_bytes,
                              SimSite site) {
    if (valid_bytes < 0 || valid_bytes > bytes)
        sim_fault("%s:%d: a copy of %d bytes can't have %d valid ones", site.file, site.line, bytes,
                  valid_bytes);
    sim_check_shared(to, (size_t)bytes, site);
    if (!sim_is_device_memory(from, (size_t)valid_bytes))
        sim_fault("%s:%d: the copy's source, %p, is outside device memory", site.file, site.line,
                  (const void *)from);
    if ((uintptr_t)from & (uintptr_t)(bytes - 1))
        sim_fault("%s:%d: the copy's source, %p, is not aligned to %d bytes", site.file, site.line,
                  (const void *)from, bytes);
    InFlight *mine = &in_flight[threadIdx.x];
    if (mine->count == mine->capacity) {
        mine->capacity = 2 * mine->capacity + 16;
        mine->copies = realloc(mine->copies, mine->capacity * sizeof(Copy));
        if (!mine->copies)
            sim_fault("the host is out of memory");
    }
    mine->copies[mine->count++] =
        (Copy){to, from, bytes, valid_bytes, mine->committed_groups, site};
    memset(to, POISON, (size_t)bytes);
}

UNCHECKED void sim_commit_copies(void) {
    in_flight[threadIdx.x].committed_groups++;
}

UNCHECKED void sim_wait_for_copies(int pending_groups) {
    InFlight *mine = &in_flight[threadIdx.x];
    size_t done = 0;
    for (; done < mine->count; done++) {
        const Copy *copy = &mine->copies[done];
        if (copy->group + (uint64_t)pending_groups >= mine->committed_groups)
            break;
        // Through memcpy, so that the sanitizer sees a source in a poisoned gap.
        memcpy(copy->to, copy->from, (size_t)copy->valid_bytes);
        if (copy->valid_bytes < copy->bytes)
            memset(copy->to + copy->valid_bytes, 0, (size_t)(copy->bytes - copy->valid_bytes));
    }
    mine->count -= done;
    if (done)
        memmove(mine->copies, mine->copies + done, mine->count * sizeof(Copy));
}

UNCHECKED void sim_end_copies(void) {
    const InFlight *mine = &in_flight[threadIdx.x];
    if (mine->count)
        sim_fault("%s:%d: the thread ended without waiting for this copy", mine->copies->site.file,
                  mine->copies->site.line);
}
