// Packs and balances a convolution's weight for paired products, once a step. The size of each row
// is taken out first, to be put on the source's channel instead: a large channel with small weights
// would otherwise drown the rest.
#include "kernels/paired.h"
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *weight;
    float *packed;
} instance_args;
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { RUNS = 9, DEPTH = 19, COLUMNS = 45, TILE_VECTORS = 2 };
    enum { BLOCK_DEPTH = 16, BLOCK_COLUMNS = 32 };
    enum { TAP_STRIDE = 45, DEPTH_STRIDE = 405, COLUMN_STRIDE = 1 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, PANEL_FLOATS = PAIRED_PANEL(BLOCK_DEPTH, PANEL) };
    enum { BLOCK_FLOATS = PAIRED_HEAD(BLOCK_DEPTH) + BLOCK_COLUMNS / PANEL * PANEL_FLOATS };
    enum { SEGMENTS = DIVIDE_UP(DEPTH, BLOCK_DEPTH) };
    Range tasks = share(band.team, DIVIDE_UP(COLUMNS, BLOCK_COLUMNS) * RUNS * SEGMENTS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        Matrix run = {a.weight + (size_t)(task / SEGMENTS % RUNS) * TAP_STRIDE, DEPTH, COLUMNS,
                      DEPTH_STRIDE, COLUMN_STRIDE};
        Matrix from = part_of(run, task % SEGMENTS * BLOCK_DEPTH, BLOCK_DEPTH,
                              task / SEGMENTS / RUNS * BLOCK_COLUMNS, BLOCK_COLUMNS);
        float *row_scales = a.packed + (size_t)task * BLOCK_FLOATS;
        float *balances = row_scales + PAIRED_HEAD(BLOCK_DEPTH), *panels = balances + 2 * PANEL;
        int count = DIVIDE_UP(from.columns, PANEL);
        pack_panels(panels, PANEL, PANEL_FLOATS, from);

        ivec of_columns[BLOCK_COLUMNS / LANES] = {0};
        for (int k = 0; k < BLOCK_DEPTH; k++) {
            vec row[BLOCK_COLUMNS / LANES];
            ivec largest = {0};
            UNROLL
            for (int c = 0; c < BLOCK_COLUMNS; c += LANES) {
                const float *at = panels + c / PANEL * PANEL_FLOATS + k * PANEL + c % PANEL;
                int lanes = k < from.depth ? min_int(from.columns - c, LANES) : 0;
                row[c / LANES] = vec_first(vec_load(at), lanes, 0);
                largest = larger_magnitude(largest, row[c / LANES]);
            }
            vec scale = scale_of(largest_of_lanes(largest));
            row_scales[k] = scale[0];
            UNROLL
            for (int c = 0; c < BLOCK_COLUMNS; c += LANES) {
                vec x = row[c / LANES] * inverse_of(scale);
                vec_store(panels + c / PANEL * PANEL_FLOATS + k * PANEL + c % PANEL, x, LANES);
                of_columns[c / LANES] = larger_magnitude(of_columns[c / LANES], x);
            }
        }
        for (size_t p = 0; p < (size_t)count; p++)
            for (size_t v = 0; v < TILE_VECTORS; v++)
                ((ColumnBalance *)(balances + p * PANEL_FLOATS))[v] =
                    balance_columns(panels + p * PANEL_FLOATS + v * LANES, PANEL, BLOCK_DEPTH,
                                    ROUND_UP(BLOCK_DEPTH, 3), of_columns[p * TILE_VECTORS + v]);
    }
}
