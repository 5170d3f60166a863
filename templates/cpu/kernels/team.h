// How workers share work. Every split is static, so a thread count always gives the same bits.
#ifndef GRADCC_KERNELS_TEAM_H
#define GRADCC_KERNELS_TEAM_H

#include "vec.h"

#include <sched.h>
#include <stdatomic.h>

typedef struct {
    _Alignas(64) atomic_ullong arrivals;
    _Alignas(64) atomic_ullong released;
} Barrier;

typedef struct {
    int begin, end;
} Range;

// The next batch's samples. Shuffled, they lie far apart, and a short step would spend much of its
// time waiting for them.
typedef struct {
    const uint8_t *samples;
    const int32_t *indices;
    int count;
    size_t sample_bytes;
    Range rows, bytes; // what this worker has yet to ask for
} Upcoming;

// A first layer that the workers share says which rows it reads, and which of their `features`.
INLINE void aim_upcoming(Upcoming *upcoming, Range rows, Range columns, int features) {
    if (!upcoming)
        return;
    int64_t bytes = (int64_t)upcoming->sample_bytes;
    upcoming->rows =
        (Range){rows.begin, columns.begin < columns.end ? min_int(rows.end, upcoming->count) : 0};
    upcoming->bytes =
        (Range){(int)(bytes * columns.begin / features), (int)(bytes * columns.end / features)};
}

// Asks for the start of one more; the processor fetches the rest of a long one by itself.
INLINE void fetch_upcoming(Upcoming *upcoming) {
    enum { MOST_BYTES = 1024, LINE_BYTES = 64 };
    if (!upcoming || upcoming->rows.begin >= upcoming->rows.end)
        return;
    const uint8_t *sample = upcoming->samples + (size_t)upcoming->indices[upcoming->rows.begin++] *
                                                    upcoming->sample_bytes;
    int end = min_int(upcoming->bytes.end, upcoming->bytes.begin + MOST_BYTES);
    for (int at = upcoming->bytes.begin; at < end; at += LINE_BYTES)
        prefetch(sample + at);
    prefetch(sample + end - 1);
}

// The workers that share a stage, as one of them sees it.
typedef struct {
    int rank, size;
    Barrier *barrier;
    Upcoming *upcoming; // products call fetch_upcoming between their tiles
} Team;

// The samples that a team runs a stage on. A kernel's pointers already point to the first.
typedef struct {
    Team team;
    int rows;
    bool is_first, is_last; // of this team's bands
} Band;

// A step can be over in microseconds, and some OpenMP barriers make a system call every time.
KERNEL void wait_for_team(Team team) {
    enum { SPINS_BEFORE_YIELDING = 256, MOST_WATCHERS = 4 };
    Barrier *barrier = team.barrier;
    unsigned long long size = (unsigned)team.size;
    unsigned long long mine =
        atomic_fetch_add_explicit(&barrier->arrivals, 1, memory_order_acq_rel);
    unsigned long long all = (mine / size + 1) * size;
    // Watching the count itself saves a trip between cores, but many watchers would hold it up.
    atomic_ullong *watched = size <= MOST_WATCHERS ? &barrier->arrivals : &barrier->released;
    if (mine + 1 == all) {
        if (size > MOST_WATCHERS)
            atomic_store_explicit(watched, all, memory_order_release);
        return;
    }
    for (long spins = 0; atomic_load_explicit(watched, memory_order_acquire) < all; spins++) {
        if (spins < SPINS_BEFORE_YIELDING)
            __asm__ volatile(SPIN_HINT);
        else
            sched_yield();
    }
}

INLINE void team_sync(Team team) {
    if (team.size > 1)
        wait_for_team(team);
}

// This worker's part of `count` tasks.
INLINE Range share(Team team, int count) {
    if (team.size <= 1)
        return (Range){0, count};
    return (Range){(int)((int64_t)count * team.rank / team.size),
                   (int)((int64_t)count * (team.rank + 1) / team.size)};
}

// The same for `count` things that go in groups of `unit`.
INLINE Range share_units(Team team, int count, int unit) {
    Range units = share(team, DIVIDE_UP(count, unit));
    return (Range){units.begin * unit, min_int(units.end * unit, count)};
}

// This worker's columns of a first layer's weight, if each keeps its own through the step. The last
// workers, who get the step's odd jobs, have least.
INLINE Range own_columns(Team team, int columns, int unit) {
    int units = DIVIDE_UP(columns, unit), each = units / team.size, more = units % team.size;
    int first = team.rank * each + min_int(team.rank, more);
    int end = first + each + (team.rank < more);
    return first < end ? (Range){first * unit, min_int(end * unit, columns)} : (Range){0, 0};
}

// A unit of many vectors is too much for one worker to have more than another.
INLINE bool owns_columns(Team team, int columns, int unit) {
    return unit == LANES || (unit && DIVIDE_UP(columns, unit) % team.size == 0);
}

typedef struct {
    Range rows, columns;
} Patch;

// Of all the grids that the team can form over a matrix product's result, the width of the one
// whose busiest worker has least to compute and to read.
KERNEL int workers_across(Team team, int rows, int row_unit, int columns, int column_unit) {
    enum { READING_COST = 8 };
    int across = 1;
    int64_t least = INT64_MAX;
    for (int n = 1; n <= team.size; n++) {
        int tall = team.size / n;
        if (tall < 1 || tall * n != team.size)
            continue;
        int64_t height = (int64_t)DIVIDE_UP(DIVIDE_UP(rows, row_unit), tall) * row_unit;
        int64_t width = (int64_t)DIVIDE_UP(DIVIDE_UP(columns, column_unit), n) * column_unit;
        int64_t cost = height * width + READING_COST * (height + width);
        if (cost <= least) {
            least = cost;
            across = n;
        }
    }
    return across;
}

// This worker's part of a matrix product's result.
INLINE Patch share_matrix(Team team, int rows, int row_unit, int columns, int column_unit) {
    int across = workers_across(team, rows, row_unit, columns, column_unit);
    Team down = {.rank = team.rank / across, .size = team.size / across};
    Team along = {.rank = team.rank % across, .size = across};
    return (Patch){share_units(down, rows, row_unit), share_units(along, columns, column_unit)};
}

// The sum of the same vector in each team's memory.
INLINE vec vec_sum_parts(const float *first, int parts, size_t part_bytes) {
    vec sum = vec_load(first);
    for (int part = 1; part < parts; part++)
        sum += vec_load(first + (size_t)part * (part_bytes / sizeof(float)));
    return sum;
}

#endif
