// A convolution by Winograd's F(4x4,3x3): 36 multiplications for a 4x4 tile of outputs and 3x3
// taps, where the direct way takes 144. For a block of tiles it transforms the input, takes one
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

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch(a.output + at.row * 19 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 21, OUT_HEIGHT = 11, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { KERNEL_H = 5, KERNEL_W = 3, STRIDE_H = 1, STRIDE_W = 1, PAD_H = 2, PAD_W = 1 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_TILES = 12 };
    // END constants
    enum { PIECES_W = WINOGRAD_PIECES(KERNEL_W, STRIDE_W) };
    enum { PIECES = WINOGRAD_PIECES(KERNEL_H, STRIDE_H) * PIECES_W };
    enum {
        DOWN = DIVIDE_UP(OUT_HEIGHT, WINOGRAD_OUT),
        ACROSS = DIVIDE_UP(OUT_WIDTH, WINOGRAD_OUT)
    };
    enum { PANEL = TILE_VECTORS * LANES, VECTORS = DIVIDE_UP(CHANNELS, LANES) };
    // In vectors, from one point to the next; never a power of two, which would thrash the cache.
    enum {
        TILE_STEP = PIECES * VECTORS,
        INPUT_STEP = BLOCK_TILES * TILE_STEP + 2,
        PRODUCT_STEP = BLOCK_TILES * TILE_VECTORS + 2
    };
    enum { POINT_WEIGHTS = PIECES * CHANNELS * PANEL };
    // While a tile is summed, its share of the next point's weights is fetched.
    enum { AHEAD = DIVIDE_UP(PANEL, BLOCK_TILES / TILE_ROWS) };
    static const float zeros[VECTORS * LANES];
    Images image = {a.image, HEIGHT, WIDTH, CHANNELS, STRIDE_H, STRIDE_W, zeros};
    vec *inputs = (vec *)a.inputs, *products = (vec *)a.products;
    Patch mine = share_matrix(band.team, band.rows * DOWN * ACROSS, TILE_ROWS, OUTPUTS, PANEL);

    for (int first = mine.rows.begin; first < mine.rows.end; first += BLOCK_TILES) {
        int count = min_int(BLOCK_TILES, mine.rows.end - first), pixels[BLOCK_TILES];
        for (int t = 0; t < BLOCK_TILES; t++) {
            Corner corner = tile_corner(first + t, DOWN, ACROSS);
            pixels[t] = (corner.image * OUT_HEIGHT + corner.y) * OUT_WIDTH + corner.x;
        }
        for (int t = 0; t < count; t++)
            for (int p = 0; p < PIECES; p++)
                winograd_input_tile(inputs + t * TILE_STEP + p * VECTORS, INPUT_STEP, image,
                                    piece_corner(image, tile_corner(first + t, DOWN, ACROSS),
                                                 p / PIECES_W, p % PIECES_W, PAD_H, PAD_W));

        for (int col = mine.columns.begin; col < mine.columns.end; col += PANEL) {
            const float *weights = a.packed + (size_t)col * WINOGRAD_POINTS * PIECES * CHANNELS;
            for (size_t point = 0; point < WINOGRAD_POINTS; point++, weights += POINT_WEIGHTS) {
                for (int t = 0; t < count; t += TILE_ROWS) {
                    // The last points each fetch a pixel of these tiles for the store hook.
                    int cell = (int)point - (WINOGRAD_POINTS - WINOGRAD_OUT * WINOGRAD_OUT);
                    for (int r = 0; r < TILE_ROWS && cell >= 0; r++)
                        for (int c = 0; c < panel_width(col, PANEL, OUTPUTS); c += LINE_FLOATS)
                            instance_prefetch(a, place(pixels[t + r] +
                                                           cell / WINOGRAD_OUT * OUT_WIDTH +
                                                           cell % WINOGRAD_OUT,
                                                       col + c, OUTPUTS));
                    size_t offsets[TILE_ROWS];
                    TILE_OFFSETS(offsets, TILE_ROWS, TILE_STEP * LANES);
                    vec tile[TILE_ROWS][TILE_VECTORS];
                    TILE_CLEAR(tile);
                    const vec *left = inputs + point * INPUT_STEP + t * TILE_STEP;
                    const float *ahead =
                        weights + POINT_WEIGHTS + (size_t)t / TILE_ROWS * PIECES * CHANNELS * AHEAD;
                    NO_UNROLL
                    for (size_t p = 0; p < PIECES; p++)
                        TILE_MULTIPLY_AHEAD(tile, (const float *)(left + p * VECTORS), offsets, 1,
                                            weights + p * CHANNELS * PANEL, PANEL, CHANNELS,
                                            ahead + p * CHANNELS * AHEAD, AHEAD);
                    TILE_STORE(tile, (float *)(products + point * PRODUCT_STEP + t * TILE_VECTORS),
                               PANEL);
                }
            }

            for (int t = 0; t < count; t++) {
                Corner corner = tile_corner(first + t, DOWN, ACROSS);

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
                                    a, place(pixels[t] + y * OUT_WIDTH + x, col + c, OUTPUTS),
                                    line[x]);
                    }
                }
            }
        }
    }
}
