// A narrow first layer's gradient by its weight: the transpose of the gradient [depth, ROWS] times
// the samples [depth, COLUMNS]. Each worker takes the features that it had in the forward pass.
#include "kernels/parts.h"

// BEGIN hooks
typedef struct {
    const float *samples, *gradient;
    float *output;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.samples + at.row * 301 + at.col);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 301 + at.col, value, at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch_to_write(a.output + at.row * 301 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 13, COLUMNS = 301, DEPTH = 1, TILE_ROWS = 4, TILE_VECTORS = 2 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, PIECE = 16 };
    int depth = band.rows * DEPTH;
    Range mine = share_depth(band.team, COLUMNS);
    prefetch_floats(a.gradient, min_int(depth, 4 * PIECE) * ROWS); // other cores wrote most of it

    for (int col = mine.begin; col < mine.end; col += PANEL) {
        int columns[TILE_VECTORS]; // the last repeats, if there are too few
        for (int v = 0; v < TILE_VECTORS; v++)
            columns[v] = min_int(col + v * LANES, (mine.end - 1) / LANES * LANES);
        for (int row = 0; row < ROWS; row += TILE_ROWS) {
            int height = panel_width(row, TILE_ROWS, ROWS);
            size_t offsets[TILE_ROWS];
            TILE_OFFSETS(offsets, height, 1);
            for (int r = 0; r < height; r++)
                for (int v = 0; v < TILE_VECTORS; v++)
                    instance_prefetch(a, place(row + r, columns[v], COLUMNS));
            vec tile[TILE_ROWS][TILE_VECTORS];
            TILE_CLEAR(tile);
            for (int k = 0; k < depth; k++) {
                if (k % PIECE == 0)
                    fetch_upcoming(band.team.upcoming);
                const float *factors = a.gradient + (size_t)k * ROWS + row;
                FOR_TILE (tile)
                    IN_TILE(tile) +=
                        factors[offsets[r_]] * instance_load(a, place(k, columns[v_], COLUMNS));
            }
            _Alignas(64) float sums[TILE_ROWS * PANEL];
            TILE_STORE(tile, sums, PANEL);
            for (int r = 0; r < height; r++)
                for (int c = 0; c < min_int(PANEL, mine.end - col); c += LANES)
                    instance_store(a, place(row + r, col + c, COLUMNS),
                                   vec_load(sums + r * PANEL + c));
        }
    }
}
