// Direct convolution by paired products. A block of the weights stays in the second-level cache.
// A few pixels' share of their patches is copied into the first, balanced, and multiplied by all of
// the block's panels. A block's DEPTH is a run of the patch, or a segment of one.
#include "kernels/paired.h"
#include "kernels/phases.h"

// BEGIN hooks
typedef struct {
    const float *source, *packed;
    float *padded, *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 45 + at.col, vec_relu(value), at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch(a.output + at.row * 45 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 15, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 45 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { BACKWARD = 0, PHASES_H = 1, PHASES_W = 1, RUN_TAPS = 3 };
    enum { TOP = 1, LEFT = 1, PADDED_H = 13, PADDED_W = 11 };
    enum { TILE_ROWS = 4, TILE_VECTORS = 2, BLOCK_PIXELS = 48, BLOCK_COLUMNS = 32, DEPTH = 32 };
    // END constants
    enum { RUNS = KERNEL_H * KERNEL_W / RUN_TAPS, RUN = RUN_TAPS * CHANNELS };
    enum { SEGMENTS = DIVIDE_UP(RUN, DEPTH), BLOCKS = RUNS * SEGMENTS };
    enum { PANEL = TILE_VECTORS * LANES, PANEL_FLOATS = PAIRED_PANEL(DEPTH, PANEL) };
    enum { PANELS = BLOCK_COLUMNS / PANEL, ROW = ROUND_UP(DEPTH, LINE_FLOATS) + LINE_FLOATS };
    enum { BLOCK_FLOATS = PAIRED_HEAD(DEPTH) + PANELS * PANEL_FLOATS };
    // A tile is summed in a piece for each row, with a few lines fetched before each: more at once
    // would stall the sums.
    enum { TRIPLES = DIVIDE_UP(DEPTH, 3), PIECE = TRIPLES / TILE_ROWS };
    enum { SOURCE_AHEAD = ROUND_UP(DIVIDE_UP(DEPTH, PANELS), LINE_FLOATS) };
    Phases phases = {{OUT_HEIGHT, PHASES_H, KERNEL_H, STRIDE_H, PAD_H, DILATION_H},
                     {OUT_WIDTH, PHASES_W, KERNEL_W, STRIDE_W, PAD_W, DILATION_W},
                     {HEIGHT, WIDTH, CHANNELS, TOP, LEFT, PADDED_H, PADDED_W},
                     RUN_TAPS,
                     BACKWARD};
    const float *source = pad_images(a.source, phases.source, a.padded, band);
    _Alignas(64) float rows[TILE_ROWS * ROW] = {0};

    for (int index = 0; index < PHASES_H * PHASES_W; index++) {
        size_t shifts[RUNS], places[RUNS];
        Phase phase = list_phase(phases, index, shifts, places);
        int blocks = phase.runs * SEGMENTS;
        Patch mine = share_matrix(band.team, band.rows * phase.targets.height * phase.targets.width,
                                  TILE_ROWS, OUTPUTS, PANEL);

        for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_PIXELS) {
            int count = min_int(BLOCK_PIXELS, mine.rows.end - top);
            int listed = ROUND_UP(count, TILE_ROWS) + TILE_ROWS;
            size_t corners[BLOCK_PIXELS + TILE_ROWS] = {0}, pixels[BLOCK_PIXELS + TILE_ROWS];
            list_offsets(corners, phase.sources, top, min_int(listed, mine.rows.end - top), listed);
            list_offsets(pixels, phase.targets, top, listed, 1);

            for (int left = mine.columns.begin, right; left < mine.columns.end; left = right) {
                int strip = left / BLOCK_COLUMNS;
                right = min_int((strip + 1) * BLOCK_COLUMNS, mine.columns.end);
                for (int row = 0; row < count && !blocks; row++)
                    for (int col = left; col < right; col += LANES)
                        instance_store(a,
                                       place((int)pixels[row] + phase.first_target, col, OUTPUTS),
                                       vec_splat(0));

                for (int block = 0; block < blocks; block++) {
                    bool is_first = BLOCKS == 1 || block == 0,
                         is_last = BLOCKS == 1 || block + 1 == blocks;
                    int k = block % SEGMENTS * DEPTH;
                    const float *from = source + shifts[block / SEGMENTS] + k;
                    const float *weights =
                        a.packed + (((size_t)strip * RUNS + places[block / SEGMENTS]) * SEGMENTS +
                                    block % SEGMENTS) *
                                       BLOCK_FLOATS;

                    for (int row = 0; row < count; row += TILE_ROWS) {
                        RowBalance balances[TILE_ROWS];
                        BALANCE_ROWS(balances, rows, ROW, from, corners + row, weights,
                                     panel_width(k, DEPTH, RUN), DEPTH);
                        for (int col = left; col < right; col += PANEL) {
                            int p = col % BLOCK_COLUMNS / PANEL,
                                columns = panel_width(col, PANEL, OUTPUTS);
                            const float *panel = weights + PAIRED_HEAD(DEPTH) + p * PANEL_FLOATS;
                            const ColumnBalance *of_columns = (const ColumnBalance *)panel;
                            float *sums =
                                a.sums +
                                (BLOCKS > 1 ? row * BLOCK_COLUMNS + p * TILE_ROWS * PANEL : 0);
                            vec tile[TILE_ROWS][TILE_VECTORS];
                            PAIRED_START(tile, balances[r_].excess, of_columns);
                            NO_UNROLL
                            for (int r = 0; r < TILE_ROWS; r++) {
                                for (int c = 0; c < columns && is_last; c += LINE_FLOATS)
                                    instance_prefetch(a, place((int)pixels[row + TILE_ROWS + r] +
                                                                   phase.first_target,
                                                               col + c, OUTPUTS));
                                prefetch_floats(from + corners[row + TILE_ROWS + r] +
                                                    p * SOURCE_AHEAD,
                                                SOURCE_AHEAD);
                                PAIRED_MULTIPLY(tile, rows + r * 3 * PIECE, ROW, 1,
                                                panel + (2 + r * 3 * PIECE) * PANEL, PANEL, PIECE);
                            }
                            PAIRED_MULTIPLY(tile, rows + 3 * TILE_ROWS * PIECE, ROW, 1,
                                            panel + (2 + 3 * TILE_ROWS * PIECE) * PANEL, PANEL,
                                            TRIPLES % TILE_ROWS);
                            PAIRED_FINISH(tile, balances[r_].scale, of_columns);
                            if (is_first)
                                TILE_STORE(tile, sums, PANEL);
                            else
                                TILE_ADD_TO(tile, sums, PANEL);
                            for (int r = 0; r < min_int(TILE_ROWS, count - row) && is_last; r++)
                                for (int c = 0; c < columns; c += LANES)
                                    instance_store(a,
                                                   place((int)pixels[row + r] + phase.first_target,
                                                         col + c, OUTPUTS),
                                                   vec_load(sums + r * PANEL + c));
                        }
                    }
                }
            }
        }
    }
}
