// The one main loop of every matrix product and convolution. An operand says where its elements
// are; cp.async brings them to shared memory several steps ahead of the warps that multiply them.
#ifndef GRADCC_KERNELS_PRODUCT_CUH
#define GRADCC_KERNELS_PRODUCT_CUH

#include "tiling.cuh"

#include <type_traits>

struct Element {
    unsigned offset;
    bool exists; // else it is a zero
};

enum { LINE_IS_INNER, DEPTH_IS_INNER };

// A matrix of `lines` by the product's depth, whose element is find(line, k). Along the axis that
// is inner in memory, elements come in aligned runs of RUN. If it REPEATS elements, as overlapping
// patches do, its copies go through the first-level cache.
template <int ORDER, int RUN, bool REPEATS, class Find> struct Operand {
    template <int LINES, int DEPTH> using Staged = Panel<LINES, DEPTH, ORDER == DEPTH_IS_INNER>;
    static constexpr int LANES = LANES_FOR(RUN);
    const float *values;
    unsigned lines;
    Find find;

    // A thread keeps its place along the inner axis, so that the compiler works out that part of
    // each address once, and each line's part before the main loop.
    template <class To>
    METHOD void start_copy(To panel, unsigned top, unsigned first_k, unsigned depth) const {
        constexpr int ACROSS = To::INNER / LANES, DOWN = THREADS / ACROSS;
        static_assert(THREADS % ACROSS == 0 && To::OUTER % DOWN == 0, "no thread is left over");
        auto copy = [&](int outer) {
            int inner = thread_index() % ACROSS * LANES;
            outer += thread_index() / ACROSS;
            int line = To::ALONG_DEPTH ? outer : inner, k = To::ALONG_DEPTH ? inner : outer;
            Element element = find(top + line, first_k + k);
            bool exists = element.exists & (top + line < lines) & (first_k + k < depth);
            copy_async<4 * LANES, REPEATS>(
                panel.at(line, k), values + (exists ? element.offset : 0), exists ? 4 * LANES : 0);
        };
        if constexpr (LANES == 4) {
            UNROLL
            for (int outer = 0; outer < To::OUTER; outer += DOWN)
                copy(outer);
        } else { // too many addresses to keep in registers
            NO_UNROLL
            for (int outer = 0; outer < To::OUTER; outer += DOWN)
                copy(outer);
        }
    }
};

template <int ORDER, int RUN, bool REPEATS = true, class Find>
INLINE Operand<ORDER, RUN, REPEATS, Find> operand(const float *values, unsigned lines, Find find) {
    return {values, lines, find};
}

// An operand that is a plain matrix. Only the size of its inner axis matters.
template <int ORDER, int LINES, int DEPTH> INLINE auto matrix(const float *values, unsigned lines) {
    constexpr int PITCH = ORDER == DEPTH_IS_INNER ? DEPTH : LINES;
    return operand<ORDER, PITCH, false>(values, lines, [](unsigned line, unsigned k) {
        return Element{ORDER == DEPTH_IS_INNER ? line * PITCH + k : k * PITCH + line, true};
    });
}

// A block's finished tile, in shared memory.
template <class T> struct Tile {
    bool exists;

    METHOD float *at(unsigned row, unsigned col) const {
        return (float *)shared_memory() + (row * T::SUMS_PITCH + col);
    }
};

// Leaves the block's share of the product in shared memory, one tile for each slice of warps.
template <int PRECISION, class T, class Left, class Right>
INLINE void multiply_share(Job job, Left left, Right right, unsigned depth, Tile<T> tile) {
    using LeftPanel = typename Left::template Staged<T::ROWS, T::DEPTH>;
    using RightPanel = typename Right::template Staged<T::COLUMNS, T::DEPTH>;
    constexpr int BUFFER = LeftPanel::FLOATS + RightPanel::FLOATS, AHEAD = T::STAGES - 1;
    constexpr int SLICE_DEPTH = T::DEPTH / T::SLICES;
    auto buffer = [](unsigned step) {
        return (float *)shared_memory() + step % T::STAGES * BUFFER;
    };

    unsigned steps_each = DIVIDE_UP(DIVIDE_UP(depth, T::DEPTH), T::SPLITS);
    unsigned first_k = job.split * steps_each * T::DEPTH;
    unsigned steps = first_k < depth ? min(steps_each, DIVIDE_UP(depth - first_k, T::DEPTH)) : 0;

    int row = warp_index() % T::WARPS_DOWN * T::WARP_ROWS;
    int col = warp_index() / T::WARPS_DOWN % T::WARPS_ACROSS * T::WARP_COLUMNS;
    int slice = warp_index() / (T::WARPS_DOWN * T::WARPS_ACROSS);
    std::conditional_t<
        PRECISION == FP32, CoreProduct<T::WARP_ROWS, T::WARP_COLUMNS, LeftPanel, RightPanel>,
        TensorProduct<PRECISION, T::WARP_ROWS, T::WARP_COLUMNS, LeftPanel, RightPanel>>
        product;

    // Round n copies step n and multiplies step n - AHEAD.
    NO_UNROLL
    for (unsigned n = 0; n < steps + AHEAD; n++) {
        if (n >= AHEAD) {
            wait_for_copies<AHEAD - 1>();
            block_barrier(); // also frees the buffer that the last round multiplied
        }
        if (n < steps) {
            unsigned k = first_k + n * T::DEPTH;
            left.start_copy(LeftPanel{buffer(n)}, job.top, k, depth);
            right.start_copy(RightPanel{buffer(n) + LeftPanel::FLOATS}, job.left, k, depth);
        }
        commit_copies();
        if (n >= AHEAD) {
            float *ready = buffer(n - AHEAD);
            product.template add<SLICE_DEPTH>(
                LeftPanel{ready}.from(row, slice * SLICE_DEPTH),
                RightPanel{ready + LeftPanel::FLOATS}.from(col, slice * SLICE_DEPTH));
        }
    }
    block_barrier();
    product.write(tile.at(slice * T::ROWS + row, col), T::SUMS_PITCH);
    block_barrier();
}

// Calls work(row, col) for each vector of a tile's first `rows`.
template <class T, int LANES, class Work> INLINE void for_each_in_tile(unsigned rows, Work work) {
    constexpr unsigned ACROSS = T::COLUMNS / LANES;
    NO_UNROLL
    for (unsigned row = thread_index() / ACROSS; row < rows; row += THREADS / ACROSS)
        work(row, thread_index() % ACROSS * LANES);
}

// The job's tile of left times right. Where blocks split the depth, each leaves its part in global
// memory, and the last to finish adds them all, in order, and gets the tile.
template <int PRECISION, class T, class Left, class Right>
INLINE Tile<T> multiply(Job job, Left left, Right right, unsigned depth, Split split) {
    constexpr unsigned PART = T::ROWS * T::COLUMNS;
    if (job.top >= left.lines) // the batch is short
        return {false};
    Tile<T> tile = {true};
    multiply_share<PRECISION>(job, left, right, depth, tile);
    if (T::SLICES == 1 && T::SPLITS == 1)
        return tile;

    unsigned rows = min(left.lines - job.top, (unsigned)T::ROWS);
    auto part = [&](unsigned index, unsigned row, unsigned col) {
        return split.parts + (job.tile * T::SPLITS * PART + row * T::COLUMNS + col) + index * PART;
    };
    for_each_in_tile<T, 4>(rows, [&](unsigned row, unsigned col) {
        vec sum = vec_load(tile.at(row, col), 4);
        UNROLL
        for (int slice = 1; slice < T::SLICES; slice++)
            sum = sum + vec_load(tile.at(slice * T::ROWS + row, col), 4);
        vec_store(T::SPLITS > 1 ? part(job.split, row, col) : tile.at(row, col), sum, 4);
    });
    if (T::SPLITS > 1) {
        if (!is_last_block(split.tickets + job.tile, T::SPLITS))
            return {false};
        for_each_in_tile<T, 4>(rows, [&](unsigned row, unsigned col) {
            vec sum = 0;
            UNROLL
            for (int index = 0; index < T::SPLITS; index++)
                sum = sum + vec_load_coherent(part(index, row, col), 4);
            vec_store(tile.at(row, col), sum, 4);
        });
    }
    block_barrier();
    return tile;
}

// Calls store(place, value) for the tile's vectors that lie in a result of `rows` by COLUMNS.
template <int COLUMNS, class T, class Store>
INLINE void for_each_result(Tile<T> tile, Job job, unsigned rows, Store store) {
    constexpr int LANES = LANES_FOR(COLUMNS);
    if (!tile.exists)
        return;
    rows = min(rows - job.top, (unsigned)T::ROWS);
    for_each_in_tile<T, LANES>(rows, [&](unsigned row, unsigned col) {
        if (job.left + col < COLUMNS)
            store(Place{job.top + row, job.left + col, LANES}, vec_load(tile.at(row, col), LANES));
    });
}

#endif
