// A convolution's gradient by its weight. The vectors run along a row of the patch. Pixels lie far
// apart, often by a power of two that would thrash the caches, so a block of each operand is copied
// first.
#include "kernels/patches.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *padded, *factors, *sums, *output;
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
    enum { BY_POSITION = 0, RUNS = 3, RUN = 15, TILE_ROWS = 6, TILE_VECTORS = 2 };
    enum { BLOCK_ROWS = 12, BLOCK_PANELS = 2, BLOCK_PIXELS = 40, PITCH = 48 };
    // END constants
    enum { TOP = BY_POSITION ? 0 : PAD_H, LEFT = BY_POSITION ? 0 : PAD_W };
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(RUN, PANEL) };
    enum { PIECE = ROUND_UP(DIVIDE_UP(BLOCK_PIXELS, TILE_ROWS), 2) };
    Patches patches = {{OUT_HEIGHT, 1, KERNEL_H, STRIDE_H, PAD_H, DILATION_H},
                       {OUT_WIDTH, 1, KERNEL_W, STRIDE_W, PAD_W, DILATION_W},
                       {HEIGHT, WIDTH, CHANNELS, TOP, LEFT, HEIGHT + 2 * TOP, WIDTH + 2 * LEFT},
                       OUTPUTS,
                       RUN,
                       PANEL,
                       BY_POSITION};
    const float *image = pad_images(a.image, patches.image, a.padded, band);
    int pixels = band.rows * OUT_HEIGHT * OUT_WIDTH, stretch = BY_POSITION ? band.rows : pixels;
    Patch mine = share_matrix(band.team, OUTPUTS, TILE_ROWS, RUNS * PANELS * PANEL, PANEL);

    for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_ROWS) {
        int height = min_int(BLOCK_ROWS, mine.rows.end - top);
        for (int left = mine.columns.begin / PANEL; left < mine.columns.end / PANEL;
             left += BLOCK_PANELS) {
            int panels = min_int(BLOCK_PANELS, mine.columns.end / PANEL - left);
            size_t starts[BLOCK_PANELS];
            for (int p = 0; p < panels; p++)
                starts[p] = panel_start(patches, left + p);

            for (int first = 0, count; first < pixels; first += count) {
                count = min_int(BLOCK_PIXELS, stretch - first % stretch);
                int next_count = min_int(BLOCK_PIXELS, pixels - first - count);
                size_t corners[2 * BLOCK_PIXELS], lines[2 * BLOCK_PIXELS];
                list_patches(patches, band.rows, first, count + next_count, corners, lines);
                const float *gradient = a.gradient + top;
                for (size_t k = 0; k < (size_t)count; k++)
                    for (int r = 0; r < height; r += LANES)
                        vec_store(a.factors + k * PITCH + r, vec_load(gradient + lines[k] + r),
                                  LANES);

                for (int p = 0; p < panels; p++) {
                    int run = (left + p) / PANELS, col = (left + p) % PANELS * PANEL;
                    int depth = panel_is_padding(patches, left + p, first / stretch) ? 0 : count;
                    if (!depth && first && next_count)
                        continue;
                    _Alignas(64) float panel[BLOCK_PIXELS * PANEL];
                    for (size_t k = 0; k < (size_t)depth; k++) {
                        UNROLL
                        for (int c = 0; c < PANEL; c += LANES)
                            vec_store(panel + k * PANEL + c,
                                      vec_load(image + (corners[k] + starts[p]) + c), LANES);
                    }

                    int width = panel_width(col, PANEL, RUN), tiles = DIVIDE_UP(height, TILE_ROWS);
                    bool ends = p + 1 == panels;
                    size_t next_start = starts[ends ? 0 : p + 1];
                    int image_at = ends ? count : 0, image_end = ends ? count + next_count : depth;
                    int gradient_at = count + next_count * p / panels,
                        gradient_end = count + next_count * (p + 1) / panels;
                    for (int t = 0; t < tiles; t++) {
                        int row = t * TILE_ROWS,
                            rows = next_count ? 0 : min_int(TILE_ROWS, height - row);
                        size_t offsets[TILE_ROWS];
                        TILE_OFFSETS(offsets, TILE_ROWS, 1);
                        float *sums = a.sums + ((size_t)p * BLOCK_ROWS + row) * PANEL;
                        vec tile[TILE_ROWS][TILE_VECTORS];
                        TILE_CLEAR(tile);
                        NO_UNROLL
                        for (int piece = 0; piece < TILE_ROWS; piece++) {
                            // What comes next, a few lines at a time: more would stall the sums.
                            for (int c = 0; c < width && piece < rows; c += LINE_FLOATS)
                                instance_prefetch(
                                    a, place((top + row + piece) * RUNS + run, col + c, RUN));
                            if (image_at < image_end) {
                                prefetch_floats(
                                    image + (ptrdiff_t)(corners[image_at++] + next_start), PANEL);
                            } else if (gradient_at < gradient_end) {
                                prefetch_floats(gradient + lines[gradient_at++], height);
                            }
                            size_t k = (size_t)min_int(piece * PIECE, depth);
                            TILE_MULTIPLY(tile, a.factors + k * PITCH + row, offsets, PITCH,
                                          panel + k * PANEL, PANEL, min_int(PIECE, depth - (int)k));
                        }
                        if (first == 0)
                            TILE_STORE(tile, sums, PANEL);
                        else
                            TILE_ADD_TO(tile, sums, PANEL);
                        for (int r = 0; r < rows; r++)
                            for (int c = 0; c < width; c += LANES)
                                instance_store(a, place((top + row + r) * RUNS + run, col + c, RUN),
                                               vec_load(sums + r * PANEL + c));
                    }
                }
            }
        }
    }
}
