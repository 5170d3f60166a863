// Sums each column over runs of DEPTH rows; with OVER_BATCH, over all the band's rows.
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.input + at.row * 37 + at.col);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, DEPTH = 5, COLUMNS = 37, OVER_BATCH = 1, VECTORS = 4 };
    // END constants
    enum { WIDTH = VECTORS * LANES, STRIPS = DIVIDE_UP(COLUMNS, WIDTH) };
    enum { PIECE = 128 }; // summed apart, to keep the rounding of a long column small
    int depth = OVER_BATCH ? band.rows * DEPTH : DEPTH;
    Range tasks = share(band.team, (OVER_BATCH ? 1 : band.rows * ROWS) * STRIPS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int row = task / STRIPS, col = task % STRIPS * WIDTH;
        float totals[WIDTH] = {0};
        for (int first = 0; first < depth; first += PIECE) {
            vec sums[1][VECTORS];
            TILE_CLEAR(sums);
            for (int k = first; k < min_int(first + PIECE, depth); k++) {
                UNROLL
                for (int v = 0; v < VECTORS; v++)
                    if (col + v * LANES < COLUMNS)
                        sums[0][v] +=
                            instance_load(a, place(row * depth + k, col + v * LANES, COLUMNS));
            }
            TILE_ADD_TO(sums, totals, 0);
        }
        for (int c = 0; c < min_int(WIDTH, COLUMNS - col); c += LANES)
            instance_store(a, place(row, col + c, COLUMNS), vec_load(totals + c));
    }
}
