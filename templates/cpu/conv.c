// Direct convolution. A tile is a few target pixels by a panel of their channels, and the
// microkernel reads each pixel's patch where it lies: with channels last, a row of the patch is
// one run of memory.
#include "kernels/phases.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *source, *packed;
    float *padded, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, vec_relu(value), at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch(a.output + at.row * 19 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { BACKWARD = 0, PHASES_H = 1, PHASES_W = 1, RUN_TAPS = 3 };
    enum { TOP = 1, LEFT = 1, PADDED_H = 13, PADDED_W = 11 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_PIXELS = 48, BLOCK_COLUMNS = 32, PIECE = 8 };
    // END constants
    enum { RUNS = KERNEL_H * KERNEL_W / RUN_TAPS, RUN = RUN_TAPS * CHANNELS };
    enum {
        PANEL = TILE_VECTORS * LANES,
        ROWS_A_PIECE = DIVIDE_UP(TILE_ROWS, RUNS * DIVIDE_UP(RUN, PIECE))
    };
    Phases phases = {{OUT_HEIGHT, PHASES_H, KERNEL_H, STRIDE_H, PAD_H, DILATION_H},
                     {OUT_WIDTH, PHASES_W, KERNEL_W, STRIDE_W, PAD_W, DILATION_W},
                     {HEIGHT, WIDTH, CHANNELS, TOP, LEFT, PADDED_H, PADDED_W},
                     RUN_TAPS,
                     BACKWARD};
    const float *source = pad_images(a.source, phases.source, a.padded, band);

    for (int index = 0; index < PHASES_H * PHASES_W; index++) {
        size_t shifts[RUNS], places[RUNS];
        Phase phase = list_phase(phases, index, shifts, places);
        Patch mine = share_matrix(band.team, band.rows * phase.targets.height * phase.targets.width,
                                  TILE_ROWS, OUTPUTS, PANEL);

        for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_PIXELS) {
            int count = min_int(BLOCK_PIXELS, mine.rows.end - top);
            size_t corners[BLOCK_PIXELS], pixels[BLOCK_PIXELS + TILE_ROWS];
            list_offsets(corners, phase.sources, top, count, TILE_ROWS);
            list_offsets(pixels, phase.targets, top, ROUND_UP(count, TILE_ROWS) + TILE_ROWS, 1);
            int first = phase.first_target;

            for (int left = mine.columns.begin; left < mine.columns.end; left += BLOCK_COLUMNS) {
                int right = min_int(left + BLOCK_COLUMNS, mine.columns.end);
                for (int row = 0; row < count; row += TILE_ROWS) {
                    for (int col = left; col < right; col += PANEL) {
                        const float *weights =
                            a.packed + (size_t)col * KERNEL_H * KERNEL_W * CHANNELS;
                        int columns = panel_width(col, PANEL, OUTPUTS), asked = 0;
                        vec tile[TILE_ROWS][TILE_VECTORS];
                        TILE_CLEAR(tile);
                        for (int run = 0; run < phase.runs; run++) {
                            NO_UNROLL
                            for (int k = 0; k < RUN; k += PIECE) {
                                // For the tile below, and a few lines at a time: more would stall
                                // the sums.
                                for (int i = 0; i < ROWS_A_PIECE && asked < TILE_ROWS; i++, asked++)
                                    for (int c = 0; c < columns; c += LINE_FLOATS)
                                        instance_prefetch(
                                            a, place((int)pixels[row + TILE_ROWS + asked] + first,
                                                     col + c, OUTPUTS));
                                TILE_MULTIPLY(tile, source + shifts[run] + k, corners + row, 1,
                                              weights + (places[run] * RUN + k) * PANEL, PANEL,
                                              panel_width(k, PIECE, RUN));
                            }
                        }
                        _Alignas(64) float sums[TILE_ROWS * PANEL];
                        TILE_STORE(tile, sums, PANEL);
                        for (int r = 0; r < min_int(TILE_ROWS, count - row); r++)
                            for (int c = 0; c < columns; c += LANES)
                                instance_store(
                                    a, place((int)pixels[row + r] + first, col + c, OUTPUTS),
                                    vec_load(sums + r * PANEL + c));
                    }
                }
            }
        }
    }
}
