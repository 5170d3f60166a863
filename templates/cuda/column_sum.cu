// Sums each column over runs of DEPTH rows; with OVER_BATCH, over all the batch's rows. A block
// takes a strip of ACROSS vectors. SPLITS blocks share a long one, and the last adds their parts.
#include "kernels/team.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.input + at.row * 37 + at.col, at.lanes);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, DEPTH = 500, OVER_BATCH = 1, ACROSS = 8, SPLITS = 3, LOADS = 4 };
    // END constants
    constexpr unsigned LANES = LANES_FOR(COLUMNS), WIDE = ACROSS * LANES, DOWN = THREADS / ACROSS;
    constexpr unsigned STRIPS = DIVIDE_UP(COLUMNS, WIDE), STRIDE = SPLITS * DOWN;
    unsigned strip = band.block / SPLITS, share = band.block % SPLITS;
    unsigned row = strip / STRIPS, depth = OVER_BATCH ? band.rows * DEPTH : (unsigned)DEPTH;
    unsigned down = thread_index() / ACROSS, within = thread_index() % ACROSS * LANES;
    unsigned col = strip % STRIPS * WIDE + within;
    if (!OVER_BATCH && row >= band.rows * ROWS)
        return;

    vec sum = 0;
    // Past the end, the last row is read and dropped: a branch would keep loads from overlapping.
    NO_UNROLL
    for (unsigned first = share * DOWN + down; first < depth && col < COLUMNS;
         first += LOADS * STRIDE) {
        UNROLL
        for (unsigned n = 0; n < LOADS; n++) {
            unsigned k = first + n * STRIDE;
            vec x = instance_load(a, Place{row * depth + min(k, depth - 1), col, LANES});
            sum = sum + vec_select(ivec(k < depth), x, vec(0));
        }
    }
    sum = block_sum<ACROSS>(sum, LANES);
    if (SPLITS > 1) {
        float *parts = split.parts + strip * SPLITS * WIDE + within;
        if (down == 0)
            vec_store(parts + share * WIDE, sum, LANES);
        if (!is_last_block(split.tickets + strip, SPLITS))
            return;
        sum = 0;
        for (unsigned part = down; part < SPLITS; part += DOWN)
            sum = sum + vec_load_coherent(parts + part * WIDE, LANES);
        sum = block_sum<ACROSS>(sum, LANES);
    }
    if (down == 0 && col < COLUMNS)
        instance_store(a, Place{row, col, LANES}, sum);
}
