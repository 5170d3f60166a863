// How blocks and threads share a stage. Every split is static and every sum has a fixed order, so
// a variant always gives the same bits.
#ifndef GRADCC_KERNELS_TEAM_CUH
#define GRADCC_KERNELS_TEAM_CUH

#include "vec.cuh"

enum { THREADS = 256, WARPS = THREADS / WARP };

// The blocks that run a stage, as one of them sees it, and the samples that they run it on. The
// stage's pointers already point to the first.
struct Band {
    unsigned block, blocks;
    unsigned rows;
};

// In a chain, a block takes one sample through every stage.
INLINE Band one_sample() {
    return {0, 1, 1};
}

// Deals a launch's blocks out to stages that don't depend on each other.
struct Ranges {
    unsigned block = blockIdx.x, blocks = 0;

    // Whether this block is among the next `count`.
    METHOD bool take(unsigned count) {
        block -= blocks;
        blocks = count;
        return block < count;
    }
    METHOD Band band(unsigned rows) const {
        return {block, blocks, rows};
    }
};

// For a sum that several blocks split: room for their parts, and a counter for each result.
struct Split {
    float *parts;
    unsigned *tickets;
};

// One of GROUP neighbouring lanes that work on a task together.
struct Member {
    unsigned rank;
    bool may_store;
};

// Calls work(task, member) on a group of lanes for each task. Shuffles need the whole warp, so a
// group with no task left repeats the last, and must store nothing.
template <int GROUP, class Work>
INLINE void for_each_task_in_groups(Band band, unsigned count, Work work) {
    unsigned lane = lane_index();
    NO_UNROLL
    for (unsigned first = (band.block * WARPS + warp_index()) * (WARP / GROUP); first < count;
         first += band.blocks * (THREADS / GROUP)) {
        unsigned task = first + lane / GROUP;
        work(task < count ? task : count - 1, Member{lane % GROUP, task < count});
    }
}

// Every member gets the sum.
template <int GROUP> INLINE vec group_sum(vec x, int lanes) {
    UNROLL
    for (int distance = GROUP / 2; distance > 0; distance /= 2) {
        UNROLL
        for (int lane = 0; lane < lanes; lane++)
            x[lane] += shuffle_xor(x[lane], distance);
    }
    return x;
}

// Every member gets the sum of load(place) along a row.
template <int COLUMNS, int GROUP, class Load>
INLINE float sum_of_row(unsigned row, Member member, Load load) {
    constexpr int LANES = LANES_FOR(COLUMNS);
    vec sum = 0;
    for (unsigned col = member.rank * LANES; col < COLUMNS; col += GROUP * LANES)
        sum = sum + load(Place{row, col, LANES});
    return group_sum<GROUP>(vec_sum(sum, LANES), 1)[0];
}

template <int GROUP> INLINE float group_largest(float x) {
    UNROLL
    for (int distance = GROUP / 2; distance > 0; distance /= 2)
        x = fmaxf(x, shuffle_xor(x, distance));
    return x;
}

#endif
