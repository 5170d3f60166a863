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
template <int ORDER, int RUN, bool REPEATS, class Value, class Find> struct Operand {
    template <int LINES, int DEPTH>
    using Staged = Panel<LINES, DEPTH, ORDER == DEPTH_IS_INNER, Value>;
    using Stored = Value;
    static constexpr int LANES = sizeof(Value) == 2 ? 8 : LANES_FOR(RUN),
                         BYTES = LANES * sizeof(Value);
    static_assert(RUN % LANES == 0, "cp.async can't copy one bf16");
    const Value *values;
    unsigned lines;
    Find find;

    // A thread keeps its place along the inner axis, so that the compiler works out that part of
    // each address once, and each line's part before the main loop.
    template <class To>
    METHOD void start_copy(To panel, unsigned top, unsigned first_k, unsigned depth) const {
        constexpr int ACROSS = To::INNER / LANES, DOWN = THREADS / ACROSS;
        static_assert(THREADS % ACROSS == 0 && (To::OUTER % DOWN == 0 || To::OUTER < DOWN),
                      "no copy is left over");
        if (To::OUTER < DOWN && thread_index() >= To::OUTER * ACROSS)
            return;
        auto copy = [&](int outer) {
            int inner = thread_index() % ACROSS * LANES;
            outer += thread_index() / ACROSS;
            int line = To::ALONG_DEPTH ? outer : inner, k = To::ALONG_DEPTH ? inner : outer;
            Element element = find(top + line, first_k + k);
            bool exists = element.exists & (top + line < lines) & (first_k + k < depth);
            copy_async<BYTES, REPEATS>(panel.at(line, k), values + (exists ? element.offset : 0),
                                       exists ? BYTES : 0);
        };
        if constexpr (BYTES == 16) {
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

template <int ORDER, int RUN, bool REPEATS = true, class Value, class Find>
INLINE Operand<ORDER, RUN, REPEATS, Value, Find> operand(const Value *values, unsigned lines,
                                                         Find find) {
    return {values, lines, find};
}

// An operand that is a plain matrix. Only the size of its inner axis matters.
template <int ORDER, int LINES, int DEPTH, class Value>
INLINE auto matrix(const Value *values, unsigned lines) {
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
    using LeftValue = typename Left::Stored;
    using RightValue = typename Right::Stored;
    constexpr int DEPTH = T::DEPTH * (sizeof(LeftValue) + sizeof(RightValue) == 4 ? 2 : 1);
    using LeftPanel = typename Left::template Staged<T::ROWS, DEPTH>;
    using RightPanel = typename Right::template Staged<T::COLUMNS, DEPTH>;
    constexpr int BUFFER = LeftPanel::FLOATS + RightPanel::FLOATS, AHEAD = T::STAGES - 1;
    constexpr int SLICE_DEPTH = DEPTH / T::SLICES;
    auto buffer = [](unsigned step) {
        return (float *)shared_memory() + step % T::STAGES * BUFFER;
    };
    auto left_panel = [=](unsigned step) { return LeftPanel{(LeftValue *)buffer(step)}; };
    auto right_panel = [=](unsigned step) {
        return RightPanel{(RightValue *)(buffer(step) + LeftPanel::FLOATS)};
    };

    unsigned steps_each = DIVIDE_UP(DIVIDE_UP(depth, DEPTH), T::SPLITS);
    unsigned first_k = job.split * steps_each * DEPTH;
    unsigned steps = first_k < depth ? min(steps_each, DIVIDE_UP(depth - first_k, DEPTH)) : 0;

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
            unsigned k = first_k + n * DEPTH;
            left.start_copy(left_panel(n), job.top, k, depth);
            right.start_copy(right_panel(n), job.left, k, depth);
        }
        commit_copies();
        if (n >= AHEAD) {
            product.template add<SLICE_DEPTH>(
                left_panel(n - AHEAD).from(row, slice * SLICE_DEPTH),
                right_panel(n - AHEAD).from(col, slice * SLICE_DEPTH));
        }
    }
    block_barrier();
    product.write(tile.at(slice * T::ROWS + row, col), T::SUMS_PITCH);
    block_barrier();
}

// Calls work(row, col) for each vector of a tile's first `rows`, AT_ONCE rows a turn.
template <class T, int LANES, int AT_ONCE = 1, class Work>
INLINE void for_each_in_tile(unsigned rows, unsigned columns, Work work) {
    constexpr unsigned ACROSS = T::COLUMNS / LANES, DOWN = THREADS / ACROSS;
    unsigned row = thread_index() / ACROSS, col = thread_index() % ACROSS * LANES;
    if (col >= columns)
        return;
    if constexpr (AT_ONCE > 1 && AT_ONCE * DOWN <= T::ROWS) {
        NO_UNROLL
        for (; row + (AT_ONCE - 1) * DOWN < rows; row += AT_ONCE * DOWN) {
            UNROLL
            for (unsigned n = 0; n < AT_ONCE; n++)
                work(row + n * DOWN, col);
        }
    }
    NO_UNROLL
    for (; row < rows; row += DOWN)
        work(row, col);
}

// The job's tile of left times right. Where blocks split the depth, each leaves its part in global
// memory. The last of a team to finish adds the team's parts, in order, and the last team adds the
// teams' and gets the tile.
template <int PRECISION, class T, class Left, class Right>
INLINE Tile<T> multiply(Job job, Left left, Right right, unsigned depth, Split split) {
    constexpr unsigned PART = T::ROWS * T::COLUMNS, MEMBERS = T::SPLITS / T::TEAMS;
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
    auto add_parts = [&](unsigned first, unsigned count, unsigned apart, bool is_whole) {
        for_each_in_tile<T, 4>(rows, T::COLUMNS, [&](unsigned row, unsigned col) {
            vec sum = 0;
            UNROLL
            for (unsigned n = 0; n < count; n++)
                sum = sum + vec_load_coherent(part(first + n * apart, row, col), 4);
            vec_store(is_whole ? tile.at(row, col) : part(first, row, col), sum, 4);
        });
    };
    for_each_in_tile<T, 4>(rows, T::COLUMNS, [&](unsigned row, unsigned col) {
        vec sum = vec_load(tile.at(row, col), 4);
        UNROLL
        for (int slice = 1; slice < T::SLICES; slice++)
            sum = sum + vec_load(tile.at(slice * T::ROWS + row, col), 4);
        vec_store(T::SPLITS > 1 ? part(job.split, row, col) : tile.at(row, col), sum, 4);
    });
    if (T::SPLITS > 1) {
        unsigned *tickets = split.tickets + job.tile * (T::TEAMS + 1);
        unsigned team = job.split / MEMBERS;
        if (!is_last_block(tickets + team, MEMBERS))
            return {false};
        add_parts(team * MEMBERS, MEMBERS, 1, T::TEAMS == 1);
        if (T::TEAMS > 1) {
            if (!is_last_block(tickets + T::TEAMS, T::TEAMS))
                return {false};
            add_parts(0, T::TEAMS, MEMBERS, true);
        }
    }
    block_barrier();
    return tile;
}

// Where a product's result lies in its stage's: from which column on, and in which of the phases
// that share those columns.
struct Portion {
    unsigned first_col = 0, phase = 0, phases = 1;
};

// Calls store(place, value) for the tile's vectors that lie in a result of `rows` by COLUMNS. No
// vector crosses a multiple of RUN.
template <int COLUMNS, int AT_ONCE = 1, int RUN = COLUMNS, class T, class Store,
          class Riders = NoRiders>
INLINE void for_each_result(Tile<T> tile, Job job, unsigned rows, Store store,
                            const Riders &riders = {}, Portion portion = {}) {
    constexpr int LANES = LANES_FOR(RUN), ACROSS = T::COLUMNS / LANES;
    if (!tile.exists)
        return;
    unsigned left = portion.first_col + job.left;
    for_each_in_tile<T, LANES, AT_ONCE>(
        min(rows - job.top, (unsigned)T::ROWS), COLUMNS - job.left,
        [&](unsigned row, unsigned col) {
            store(Place{job.top + row, left + col, LANES}, vec_load(tile.at(row, col), LANES));
        });
    unsigned col = thread_index() % ACROSS * LANES;
    riders.template leave<ACROSS>(
        Place{job.top / T::ROWS * portion.phases + portion.phase, left + col, LANES},
        DIVIDE_UP(rows, T::ROWS) * portion.phases, job.left + col < COLUMNS);
}

#endif
