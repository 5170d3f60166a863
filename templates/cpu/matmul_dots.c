// left [rows, DEPTH] times the transpose of right [COLUMNS, DEPTH], as dot products. Nothing is
// packed and no lane is wasted, which pays when the result has few rows or few columns.
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *left, *right;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, DEPTH = 301, TILE_ROWS = 2, TILE_COLUMNS = 5 };
    // END constants
    enum { BLOCK_COLUMNS = TILE_COLUMNS * LANES, WHOLE = DEPTH / LANES * LANES };
    Patch mine = share_matrix(band.team, band.rows * ROWS, TILE_ROWS, COLUMNS, BLOCK_COLUMNS);

    for (int col = mine.columns.begin; col < mine.columns.end; col += BLOCK_COLUMNS) {
        int width = min_int(BLOCK_COLUMNS, mine.columns.end - col);
        for (int row = mine.rows.begin; row < mine.rows.end; row += TILE_ROWS) {
            int height = min_int(TILE_ROWS, mine.rows.end - row);
            size_t left_at[TILE_ROWS], right_at[TILE_COLUMNS];
            TILE_OFFSETS(left_at, height, DEPTH);
            float dots[TILE_ROWS][BLOCK_COLUMNS + LANES];
            for (int c = 0; c < width; c += TILE_COLUMNS) {
                const float *left = a.left + (size_t)row * DEPTH;
                const float *right = a.right + (size_t)(col + c) * DEPTH;
                TILE_OFFSETS(right_at, width - c, DEPTH);
                fetch_upcoming(band.team.upcoming);
                vec tile[TILE_ROWS][TILE_COLUMNS];
                TILE_CLEAR(tile);
                for (int k = 0; k < WHOLE; k += LANES)
                    TILE_DOT(tile, vec_load(left + left_at[r_] + k),
                             vec_load(right + right_at[v_] + k), LANES);
                if (DEPTH % LANES != 0)
                    TILE_DOT(tile, vec_load(left + left_at[r_] + WHOLE),
                             vec_load(right + right_at[v_] + WHOLE), DEPTH % LANES);
                TILE_SUM_LANES(tile, dots[r_] + c);
            }
            for (int r = 0; r < height; r++)
                for (int c = 0; c < width; c += LANES)
                    instance_store(a, place(row + r, col + c, COLUMNS), vec_load(dots[r] + c));
        }
    }
}
