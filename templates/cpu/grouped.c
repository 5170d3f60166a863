// A grouped convolution, or its input gradient. The source pixels of a block of targets are listed
// once and serve all the groups; padding is a pixel of zeros. An input gradient has a phase for
// each position in the stride, so that no tap is taken for nothing.
#include "kernels/grouped.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *source, *packed;
    float *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 15 + at.col, value, at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch_to_write(a.output + at.row * 15 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 18, OUT_HEIGHT = 6, OUT_WIDTH = 9 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { TRANSPOSED = 0, GROUPS = 3, DEPTH = 6, COLUMNS = 5 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 1, BLOCK_PIXELS = 24, PITCH = 32 };
    // END constants
    enum { LINES = TRANSPOSED ? HEIGHT : OUT_HEIGHT, PIXELS = TRANSPOSED ? WIDTH : OUT_WIDTH };
    enum { STEP_H = TRANSPOSED ? STRIDE_H : 1, STEP_W = TRANSPOSED ? STRIDE_W : 1 };
    enum {
        TAPS = KERNEL_H * KERNEL_W,
        PANEL = TILE_VECTORS * LANES,
        PANELS = DIVIDE_UP(COLUMNS, PANEL)
    };
    Axis down = {TRANSPOSED ? OUT_HEIGHT : HEIGHT, STRIDE_H, PAD_H, DILATION_H, TRANSPOSED};
    Axis along = {TRANSPOSED ? OUT_WIDTH : WIDTH, STRIDE_W, PAD_W, DILATION_W, TRANSPOSED};
    static const float zeros[GROUPS * DEPTH];

    for (int phase = 0; phase < STEP_H * STEP_W; phase++) {
        int top = phase / STEP_W, left = phase % STEP_W, taps[TAPS], tap_count = 0;
        int height = DIVIDE_UP(LINES - top, STEP_H), width = DIVIDE_UP(PIXELS - left, STEP_W);
        for (int tap = 0; tap < TAPS; tap++)
            if (source_of(down, top, tap / KERNEL_W) != NO_SOURCE &&
                source_of(along, left, tap % KERNEL_W) != NO_SOURCE)
                taps[tap_count++] = tap;

        Range mine = share_units(band.team, band.rows * height * width, TILE_ROWS);
        for (int first = mine.begin; first < mine.end; first += BLOCK_PIXELS) {
            int count = min_int(BLOCK_PIXELS, mine.end - first), targets[BLOCK_PIXELS];
            const float *sources[TAPS][BLOCK_PIXELS];
            for (int i = 0; i < BLOCK_PIXELS; i++) {
                int pixel = first + min_int(i, count - 1), image = pixel / width / height;
                int y = top + pixel / width % height * STEP_H, x = left + pixel % width * STEP_W;
                targets[i] = (image * LINES + y) * PIXELS + x;
                for (int t = 0; t < tap_count; t++) {
                    int line = source_of(down, y, taps[t] / KERNEL_W),
                        at = source_of(along, x, taps[t] % KERNEL_W);
                    sources[t][i] =
                        is_inside(down, line) && is_inside(along, at)
                            ? a.source +
                                  ((size_t)(image * down.sources + line) * along.sources + at) *
                                      GROUPS * DEPTH
                            : zeros;
                }
            }

            // A panel's spare lanes fall on the next group's sums, which come later.
            for (int panel = 0; panel < GROUPS * PANELS; panel++) {
                size_t channel = (size_t)panel / PANELS * DEPTH;
                int col = panel / PANELS * COLUMNS + panel % PANELS * PANEL;
                for (int row = 0; row < count; row += TILE_ROWS) {
                    for (int r = 0; r < TILE_ROWS; r++)
                        for (int c = 0; c < PANEL; c += LINE_FLOATS)
                            instance_prefetch(
                                a, (Place){(size_t)targets[row + r], (size_t)col + c, LANES});
                    vec tile[TILE_ROWS][TILE_VECTORS];
                    TILE_CLEAR(tile);
                    for (int t = 0; t < tap_count; t++) {
                        const float *w =
                            a.packed + ((size_t)panel * TAPS + taps[t]) * DEPTH * PANEL;
                        UNROLL_TWICE
                        for (size_t k = channel; k < channel + DEPTH; k++, w += PANEL)
                            TILE_ADD_MULTIPLE(tile, sources[t][row + r_][k], w, 0);
                    }
                    TILE_STORE(tile, a.sums + (size_t)row * PITCH + col, PITCH);
                }
            }
            for (int i = 0; i < count; i++)
                for (int col = 0; col < GROUPS * COLUMNS; col += LANES)
                    instance_store(a, place(targets[i], col, GROUPS * COLUMNS),
                                   vec_load(a.sums + (size_t)i * PITCH + col));
        }
    }
}
