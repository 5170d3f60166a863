// Each column's mean and variance over runs of DEPTH rows; with OVER_BATCH, over all the band's.
// One pass: a few rows at a time are measured from the mean so far, so nothing large cancels.
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output, *means;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value, vec mean) {
    size_t i = at.row * 37 + at.col;
    vec_store(a.output + i, value, at.lanes);
    vec_store(a.means + i, mean, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, DEPTH = 45, COLUMNS = 37, OVER_BATCH = 0, VECTORS = 2, STRIP = 32 };
    // END constants
    enum { WIDTH = VECTORS * LANES, STRIPS = DIVIDE_UP(COLUMNS, STRIP), PIECE = 16 };
    int depth = OVER_BATCH ? band.rows * DEPTH : DEPTH;
    Range tasks = share(band.team, (OVER_BATCH ? 1 : band.rows * ROWS) * STRIPS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int row = task / STRIPS, left = task % STRIPS * STRIP;
        int vectors = DIVIDE_UP(min_int(STRIP, COLUMNS - left), LANES);
        const float *x = a.input + (size_t)row * depth * COLUMNS + left;
        // The mean is the first row plus `drift`, which stays small and so keeps its digits.
        vec drift[STRIP / LANES] = {0}, squares[STRIP / LANES] = {0};
        for (int first = 0; first < depth; first += PIECE) {
            int end = min_int(first + PIECE, depth);
            float weight = 1.0f / (float)end;
            for (int c = 0; c < vectors; c += VECTORS) {
                vec centre[VECTORS], sums[2][VECTORS];
                TILE_CLEAR(sums);
                UNROLL
                for (int v = 0; v < VECTORS; v++)
                    centre[v] = vec_load(x + min_int(c + v, vectors - 1) * LANES) + drift[c + v];
                for (size_t k = first; k < (size_t)end; k++) {
                    UNROLL
                    for (int v = 0; v < VECTORS; v++) {
                        int at = COLUMNS % WIDTH ? min_int(c + v, vectors - 1) : c + v;
                        vec distance = vec_load(x + k * COLUMNS + at * LANES) - centre[v];
                        sums[0][v] += distance;
                        sums[1][v] += distance * distance;
                    }
                }
                UNROLL
                for (int v = 0; v < VECTORS; v++) {
                    // The earlier rows' mean is this far from the centre, which was rounded.
                    vec start = vec_load(x + min_int(c + v, vectors - 1) * LANES);
                    vec off = drift[c + v] - (centre[v] - start);
                    vec total = sums[0][v] + off * (float)first;
                    squares[c + v] +=
                        sums[1][v] + off * off * (float)first - total * total * weight;
                    drift[c + v] += total * weight - off;
                }
            }
        }
        for (int c = 0; c < vectors; c++)
            instance_store(a, place(row, left + c * LANES, COLUMNS),
                           vec_relu(squares[c]) / (float)depth, vec_load(x + c * LANES) + drift[c]);
    }
}
