// Many small products, each left [ROWS, DEPTH] times right [DEPTH, COLUMNS]. Either may be stored
// transposed. A task is one panel of one product.
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *left, *right;
    float *panel, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { PRODUCTS = 3, ROWS = 7, COLUMNS = 37, DEPTH = 19 };
    enum { LEFT_TRANSPOSED = 0, RIGHT_TRANSPOSED = 1, TILE_ROWS = 4, TILE_VECTORS = 2 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(COLUMNS, PANEL) };
    enum { ROW_STEP = LEFT_TRANSPOSED ? 1 : DEPTH, DEPTH_STEP = LEFT_TRANSPOSED ? ROWS : 1 };
    Range tasks = share(band.team, band.rows * PRODUCTS * PANELS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int product = task / PANELS, col = task % PANELS * PANEL;
        const float *left = a.left + (size_t)product * ROWS * DEPTH;
        Matrix right =
            matrix(a.right + (size_t)product * DEPTH * COLUMNS, DEPTH, COLUMNS, RIGHT_TRANSPOSED);
        pack_panels(a.panel, PANEL, 0, part_of(right, 0, DEPTH, col, PANEL));

        for (int row = 0; row < ROWS; row += TILE_ROWS) {
            size_t offsets[TILE_ROWS];
            TILE_OFFSETS(offsets, ROWS - row, ROW_STEP);
            vec tile[TILE_ROWS][TILE_VECTORS];
            TILE_CLEAR(tile);
            TILE_MULTIPLY(tile, left + (size_t)row * ROW_STEP, offsets, DEPTH_STEP, a.panel, PANEL,
                          DEPTH);
            _Alignas(64) float sums[TILE_ROWS * PANEL];
            TILE_STORE(tile, sums, PANEL);
            for (int r = 0; r < min_int(TILE_ROWS, ROWS - row); r++)
                for (int c = 0; c < panel_width(col, PANEL, COLUMNS); c += LANES)
                    instance_store(a, place(product * ROWS + row + r, col + c, COLUMNS),
                                   vec_load(sums + r * PANEL + c));
        }
    }
}
