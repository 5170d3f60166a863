// A convolution's gradient by its weight, by paired products. A block of the pixels' patches stays
// in the second-level cache. A strip of their gradients is copied into the first, balanced, and
// multiplied by all of the block's panels.
#include "kernels/paired.h"
#include "kernels/patches.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *padded, *panels, *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 15 + at.col, value, at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch(a.output + at.row * 15 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { BY_POSITION = 0, RUNS = 3, RUN = 15, TILE_ROWS = 4, TILE_VECTORS = 2 };
    enum { BLOCK_ROWS = 16, BLOCK_PANELS = 2, BLOCK_PIXELS = 48, PIECE = 12 };
    // END constants
    enum { TOP = BY_POSITION ? 0 : PAD_H, LEFT = BY_POSITION ? 0 : PAD_W };
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(RUN, PANEL) };
    // A tile is summed a PIECE of the pixels at a time, with a few lines fetched before each.
    enum { PIECES = BLOCK_PIXELS / PIECE, STRIP_TILES = LANES / TILE_ROWS };
    enum {
        ROWS_AHEAD = DIVIDE_UP(TILE_ROWS, PIECES),
        LINES_AHEAD = DIVIDE_UP(PIECE, BLOCK_PANELS * STRIP_TILES)
    };
    enum { PANELS_AHEAD = DIVIDE_UP(PIECE * TILE_ROWS, BLOCK_ROWS) };
    Patches patches = {{OUT_HEIGHT, 1, KERNEL_H, STRIDE_H, PAD_H, DILATION_H},
                       {OUT_WIDTH, 1, KERNEL_W, STRIDE_W, PAD_W, DILATION_W},
                       {HEIGHT, WIDTH, CHANNELS, TOP, LEFT, HEIGHT + 2 * TOP, WIDTH + 2 * LEFT},
                       OUTPUTS,
                       RUN,
                       PANEL,
                       BY_POSITION};
    const float *image = pad_images(a.image, patches.image, a.padded, band);
    int pixels = band.rows * OUT_HEIGHT * OUT_WIDTH, stretch = BY_POSITION ? band.rows : pixels;
    Patch mine = share_matrix(band.team, OUTPUTS, LANES, RUNS * PANELS * PANEL, PANEL);

    for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_ROWS) {
        int height = min_int(BLOCK_ROWS, mine.rows.end - top);
        for (int left = mine.columns.begin / PANEL; left < mine.columns.end / PANEL;
             left += BLOCK_PANELS) {
            int panels = min_int(BLOCK_PANELS, mine.columns.end / PANEL - left);
            for (int first = 0, count; first < pixels; first += count) {
                count = min_int(BLOCK_PIXELS, stretch - first % stretch);
                int room = ROUND_UP(count, PIECE),
                    next_count = min_int(BLOCK_PIXELS, pixels - first - count);
                size_t corners[2 * BLOCK_PIXELS], lines[2 * BLOCK_PIXELS], starts[BLOCK_PANELS];
                list_patches(patches, band.rows, first, count + next_count, corners, lines);
                int depths[BLOCK_PANELS];
                ColumnBalance of_columns[BLOCK_PANELS][TILE_VECTORS];
                for (int p = 0; p < panels; p++) {
                    starts[p] = panel_start(patches, left + p);
                    depths[p] = panel_is_padding(patches, left + p, first / stretch) ? 0 : count;
                    for (int v = 0; v < TILE_VECTORS; v++)
                        of_columns[p][v] = pack_columns(
                            a.panels + p * BLOCK_PIXELS * PANEL + v * LANES, PANEL, image,
                            starts[p] + v * LANES, corners, depths[p], depths[p] ? room : PIECE);
                }

                for (int row = 0; row < height; row += LANES) {
                    _Alignas(64) float strip[BLOCK_PIXELS * LANES];
                    ColumnBalance of_rows = pack_columns(strip, LANES, a.gradient,
                                                         (size_t)top + row, lines, count, room);
                    bool is_last_strip = row + LANES >= height;
                    int next_row = is_last_strip ? top : top + row + LANES;
                    int line_at = is_last_strip ? count : 0,
                        line_end = is_last_strip ? count + next_count : count;

                    for (int task = 0; task < panels * (LANES / TILE_ROWS); task++) {
                        int p = task / (LANES / TILE_ROWS),
                            lane = task % (LANES / TILE_ROWS) * TILE_ROWS;
                        if (!depths[p] && first && next_count)
                            continue;
                        int run = (left + p) / PANELS, col = (left + p) % PANELS * PANEL;
                        int width = panel_width(col, PANEL, RUN);
                        int rows = next_count ? 0 : min_int(TILE_ROWS, height - row - lane);
                        float *sums =
                            a.sums +
                            ((size_t)row * BLOCK_PANELS + (size_t)task * TILE_ROWS) * PANEL;
                        const float *panel = a.panels + p * BLOCK_PIXELS * PANEL;
                        vec tile[TILE_ROWS][TILE_VECTORS];
                        PAIRED_START(tile, of_rows.excess[lane + r_], of_columns[p]);
                        int k = 0, r = 0, ahead = (row + lane) / TILE_ROWS * PIECES * PANELS_AHEAD;
                        NO_UNROLL
                        do {
                            for (int i = 0; i < ROWS_AHEAD && r < TILE_ROWS; i++, r++) {
                                prefetch_floats(sums + r * PANEL, PANEL);
                                for (int c = 0; c < width && r < rows; c += LINE_FLOATS)
                                    instance_prefetch(a, place((top + row + lane + r) * RUNS + run,
                                                               col + c, RUN));
                            }
                            for (int i = 0; i < LINES_AHEAD && line_at < line_end; i++)
                                prefetch(a.gradient + lines[line_at++] + next_row);
                            for (int i = 0; i < PANELS_AHEAD && ahead < next_count; i++)
                                prefetch_floats(
                                    image + (ptrdiff_t)(corners[count + ahead++] + starts[p]),
                                    PANEL);
                            PAIRED_MULTIPLY(tile, strip + k * LANES + lane, 1, LANES,
                                            panel + k * PANEL, PANEL, PIECE / 3);
                            k += PIECE;
                        } while (k < depths[p]);
                        PAIRED_FINISH(tile, of_rows.scale[lane + r_], of_columns[p]);
                        if (first == 0)
                            TILE_STORE(tile, sums, PANEL);
                        else
                            TILE_ADD_TO(tile, sums, PANEL);
                        for (r = 0; r < rows; r++)
                            for (int c = 0; c < width; c += LANES)
                                instance_store(
                                    a, place((top + row + lane + r) * RUNS + run, col + c, RUN),
                                    vec_load(sums + r * PANEL + c));
                    }
                }
            }
        }
    }
}
