// Memory between guard pages. An access past the end faults, with or without the address
// sanitizer, which also watches the few bytes that alignment leaves and those before the start.
#define _DEFAULT_SOURCE
#include "internal.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef SIM_ASAN
void __asan_poison_memory_region(const volatile void *at, size_t bytes);
void __asan_unpoison_memory_region(const volatile void *at, size_t bytes);
#define FORBID __asan_poison_memory_region
#define ALLOW __asan_unpoison_memory_region
#else
#define FORBID(at, bytes) ((void)0)
#define ALLOW(at, bytes) ((void)0)
#endif

// Wide enough that an index which is wrong by many rows still lands in it.
enum { GUARD_BYTES = 1 << 20 };

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

Region sim_map(size_t bytes, size_t alignment) {
    if (bytes > SIZE_MAX / 2)
        return (Region){0};
    Region region = {.page_bytes = round_up(bytes, (size_t)sysconf(_SC_PAGESIZE))};
    char *mapping = mmap(NULL, region.page_bytes + 2 * (size_t)GUARD_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return (Region){0};
    region.pages = mapping + GUARD_BYTES;
    sim_set_accessible(region, true);
    region.start = region.pages + region.page_bytes - round_up(bytes, alignment);
    region.bytes = bytes;
    FORBID(region.pages, (size_t)(region.start - region.pages));
    FORBID(region.start + bytes, round_up(bytes, alignment) - bytes);
    return region;
}

void sim_unmap(Region region) {
    ALLOW(region.pages, region.page_bytes);
    munmap(region.pages - GUARD_BYTES, region.page_bytes + 2 * (size_t)GUARD_BYTES);
}

void sim_resize(Region *region, size_t bytes, size_t alignment) {
    FORBID(region->start, region->bytes);
    region->start = region->pages + region->page_bytes - round_up(bytes, alignment);
    region->bytes = bytes;
    ALLOW(region->start, region->bytes);
}

void sim_set_accessible(Region region, bool accessible) {
    if (mprotect(region.pages, region.page_bytes, accessible ? PROT_READ | PROT_WRITE : PROT_NONE))
        sim_fault("the host is out of memory");
}

bool sim_is_near(Region region, const void *at) {
    uintptr_t offset = (uintptr_t)at - (uintptr_t)region.pages + GUARD_BYTES;
    return offset < region.page_bytes + 2 * (size_t)GUARD_BYTES;
}
