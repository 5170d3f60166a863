// A 3x3 convolution of stride 1 by Winograd's F(4x4,3x3): 36 multiplications for a 4x4 tile of
// outputs, where the direct way takes 144. For a block of tiles it transforms the input, takes one
// matrix product for each of the 36 points, and transforms a panel of results back at a time.
#include "kernels/winograd.h"
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *image, *packed;
    float *inputs, *products, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 21, OUT_HEIGHT = 11, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { PAD_H = 1, PAD_W = 1, TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_TILES = 12 };
    // END constants
    enum {
        DOWN = DIVIDE_UP(OUT_HEIGHT, WINOGRAD_OUT),
        ACROSS = DIVIDE_UP(OUT_WIDTH, WINOGRAD_OUT)
    };
    enum { PANEL = TILE_VECTORS * LANES, VECTORS = DIVIDE_UP(CHANNELS, LANES) };
    // In vectors, from one point to the next; never a power of two, which would thrash the cache.
    enum { INPUT_STEP = BLOCK_TILES * VECTORS + 2, PRODUCT_STEP = BLOCK_TILES * TILE_VECTORS + 2 };
    static const float zeros[VECTORS * LANES];
    Images image = {a.image, HEIGHT, WIDTH, CHANNELS, PAD_H, PAD_W, zeros};
    vec *inputs = (vec *)a.inputs, *products = (vec *)a.products;
    Patch mine = share_matrix(band.team, band.rows * DOWN * ACROSS, TILE_ROWS, OUTPUTS, PANEL);

    for (int first = mine.rows.begin; first < mine.rows.end; first += BLOCK_TILES) {
        int count = min_int(BLOCK_TILES, mine.rows.end - first);
        for (int t = 0; t < count; t++)
            winograd_input_tile(inputs + t * VECTORS, INPUT_STEP, image,
                                tile_corner(first + t, DOWN, ACROSS));

        for (int col = mine.columns.begin; col < mine.columns.end; col += PANEL) {
            const float *weights = a.packed + (size_t)col * WINOGRAD_POINTS * CHANNELS;
            for (size_t point = 0; point < WINOGRAD_POINTS; point++, weights += CHANNELS * PANEL) {
                for (int t = 0; t < count; t += TILE_ROWS) {
                    size_t offsets[TILE_ROWS];
                    TILE_OFFSETS(offsets, TILE_ROWS, VECTORS * LANES);
                    vec tile[TILE_ROWS][TILE_VECTORS];
                    TILE_CLEAR(tile);
                    TILE_MULTIPLY(tile, (const float *)(inputs + point * INPUT_STEP + t * VECTORS),
                                  offsets, 1, weights, PANEL, CHANNELS);
                    TILE_STORE(tile, (float *)(products + point * PRODUCT_STEP + t * TILE_VECTORS),
                               PANEL);
                }
            }

            for (int t = 0; t < count; t++) {
                Corner corner = tile_corner(first + t, DOWN, ACROSS);
                int pixel = (corner.image * OUT_HEIGHT + corner.y) * OUT_WIDTH + corner.x;
                for (int c = 0; c < panel_width(col, PANEL, OUTPUTS); c += LANES) {
                    const vec *m = products + t * TILE_VECTORS + c / LANES;
                    vec half[WINOGRAD_OUT * WINOGRAD_IN], line[WINOGRAD_OUT];
                    for (size_t x = 0; x < WINOGRAD_IN; x++)
                        winograd_output(half + x, WINOGRAD_IN, m + x * PRODUCT_STEP,
                                        WINOGRAD_IN * PRODUCT_STEP);
                    for (int y = 0; y < min_int(WINOGRAD_OUT, OUT_HEIGHT - corner.y); y++) {
                        winograd_output(line, 1, half + y * WINOGRAD_IN, 1);
                        UNROLL
                        for (int x = 0; x < WINOGRAD_OUT; x++)
                            if (OUT_WIDTH % WINOGRAD_OUT == 0 || corner.x + x < OUT_WIDTH)
                                instance_store(
                                    a, place(pixel + y * OUT_WIDTH + x, col + c, OUTPUTS), line[x]);
                    }
                }
            }
        }
    }
}
