// How a matrix product is cut up among blocks and warps, and what that asks of a launch.
#ifndef GRADCC_KERNELS_TILING_CUH
#define GRADCC_KERNELS_TILING_CUH

#include "totals.cuh"
#include "warp_product.cuh"

template <int FIRST, int... REST> constexpr int LARGEST = FIRST;
template <int A, int B, int... REST>
constexpr int LARGEST<A, B, REST...> = LARGEST<(A > B ? A : B), REST...>;

// A block computes ROWS by COLUMNS of the result, taking DEPTH at a time through a ring of STAGES
// buffers, or twice that if both operands lie in bf16. If fewer warps than it has cover that, they
// also slice the depth. SPLITS blocks share each tile's depth, in TEAMS, and that makes BLOCKS in
// all.
template <int ROWS_, int COLUMNS_, int DEPTH_, int WARP_ROWS_, int WARP_COLUMNS_, int STAGES_,
          int SPLITS_, unsigned BLOCKS_, int TEAMS_ = 1>
struct Tiling {
    static constexpr int ROWS = ROWS_, COLUMNS = COLUMNS_, DEPTH = DEPTH_;
    static constexpr int WARP_ROWS = WARP_ROWS_, WARP_COLUMNS = WARP_COLUMNS_;
    static constexpr int STAGES = STAGES_, SPLITS = SPLITS_, TEAMS = TEAMS_;
    static constexpr unsigned BLOCKS = BLOCKS_;

    static constexpr int WARPS_DOWN = ROWS / WARP_ROWS, WARPS_ACROSS = COLUMNS / WARP_COLUMNS;
    static constexpr int SLICES = WARPS / (WARPS_DOWN * WARPS_ACROSS);
    static constexpr int SUMS_PITCH = COLUMNS + 8;

    template <int LINES>
    static constexpr int PANEL_FLOATS =
        LARGEST<Panel<LINES, DEPTH, true>::FLOATS, Panel<LINES, DEPTH, false>::FLOATS>;
    // The sums take the ring's place once it is empty.
    static constexpr int SHARED_BYTES =
        4 *
        LARGEST<(PANEL_FLOATS<ROWS> + PANEL_FLOATS<COLUMNS>)*STAGES, SLICES * ROWS * SUMS_PITCH>;

    static_assert(STAGES >= 2 && DEPTH % (16 * SLICES) == 0, "a warp's step is a whole mma");
    static_assert(WARP_ROWS % 32 == 0 && WARP_COLUMNS % 16 == 0, "a lane reads whole vectors");
    static_assert(SPLITS % TEAMS == 0, "the teams are alike");
    static_assert(SHARED_BYTES <= 99 * 1024, "sm_86 gives a block no more");
};

template <int INDEX, class First, class... Rest> struct Pick : Pick<INDEX - 1, Rest...> {};
template <class First, class... Rest> struct Pick<0, First, Rest...> { using Type = First; };
template <int VARIANT, class... Tilings> using OneOf = typename Pick<VARIANT, Tilings...>::Type;

// Of a launch whose stages have these tilings. With two blocks on a multiprocessor, one computes
// while the other waits, but each thread must make do with 128 registers.
template <class... Tilings> struct Needs {
    static constexpr int SHARED_BYTES = LARGEST<TOTALS_BYTES, Tilings::SHARED_BYTES...>;
    static constexpr int RESIDENT_BLOCKS =
        LARGEST<(Tilings::WARP_ROWS * Tilings::WARP_COLUMNS)...> > 32 * 32 ? 1 : 2;
};

// What one block does. Blocks that are launched together share the left operand's rows.
struct Job {
    unsigned top, left; // of its tile
    unsigned product;
    unsigned tile, split;
};

// A stage may be several `products` of the same size.
template <class T>
INLINE Job job_of(Band band, unsigned columns, unsigned products = 1,
                  unsigned rows_apart = T::ROWS) {
    unsigned tile = band.block / T::SPLITS, across = DIVIDE_UP(columns, T::COLUMNS);
    return {tile / (across * products) * rows_apart, tile % across * T::COLUMNS,
            tile / across % products, tile, band.block % T::SPLITS};
}

#endif
