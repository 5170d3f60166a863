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
    enum { ROWS = 1, DEPTH = 5, COLUMNS = 37, OVER_BATCH = 1, VECTORS = 2, STRIP = 32 };
    // END constants
    enum { WIDTH = VECTORS * LANES, STRIPS = DIVIDE_UP(COLUMNS, STRIP) };
    // Rows that are summed apart: few enough to read in order, and to keep the rounding small.
    enum { PIECE = STRIP / WIDTH > 1 ? 16 : 64 };
    int depth = OVER_BATCH ? band.rows * DEPTH : DEPTH;
    Range tasks = share(band.team, (OVER_BATCH ? 1 : band.rows * ROWS) * STRIPS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int row = task / STRIPS, left = task % STRIPS * STRIP;
        int right = min_int(left + STRIP, COLUMNS);
        float totals[STRIP] = {0};
        for (int first = 0; first < depth; first += PIECE) {
            for (int col = left; col < right; col += WIDTH) {
                vec sums[1][VECTORS];
                TILE_CLEAR(sums);
                for (int k = first; k < min_int(first + PIECE, depth); k++) {
                    UNROLL
                    for (int v = 0; v < VECTORS; v++)
                        if (COLUMNS % WIDTH == 0 || col + v * LANES < COLUMNS)
                            sums[0][v] +=
                                instance_load(a, place(row * depth + k, col + v * LANES, COLUMNS));
                }
                TILE_ADD_TO(sums, totals + (col - left), 0);
            }
        }
        for (int col = left; col < right; col += LANES)
            instance_store(a, place(row, col, COLUMNS), vec_load(totals + (col - left)));
    }
}
