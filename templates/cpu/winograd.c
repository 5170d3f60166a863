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
    enum { DILATION_H = 1, DILATION_W = 2, TAPS_H = 3, TAPS_W = 3 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_TILES = 12 };
    // END constants
    enum { PIECES_W = WINOGRAD_PIECES(KERNEL_W, STRIDE_W, TAPS_W) };
    enum { PIECES = WINOGRAD_PIECES(KERNEL_H, STRIDE_H, TAPS_H) * PIECES_W };
    enum { IN_W = TILE_IN(TAPS_W), POINTS = TILE_IN(TAPS_H) * IN_W };
    enum { PANEL = TILE_VECTORS * LANES, VECTORS = DIVIDE_UP(CHANNELS, LANES) };
    // In vectors, from one point to the next; never a power of two, which would thrash the cache.
    enum {
        TILE_STEP = PIECES * VECTORS,
        INPUT_STEP = BLOCK_TILES * TILE_STEP + 2,
        PRODUCT_STEP = BLOCK_TILES * TILE_VECTORS + 2
    };
    enum { OUT_W = TILE_OUT(TAPS_W), CELLS = TILE_OUT(TAPS_H) * OUT_W };
    enum { POINT_WEIGHTS = PIECES * CHANNELS * PANEL };
    // While a tile is summed, its share of the next point's weights is fetched.
    enum { AHEAD = DIVIDE_UP(PANEL, BLOCK_TILES / TILE_ROWS) };
    static const float zeros[VECTORS * LANES];
    Tiling down = {KERNEL_H, STRIDE_H, TAPS_H, PAD_H, DILATION_H, OUT_HEIGHT};
    Tiling across = {KERNEL_W, STRIDE_W, TAPS_W, PAD_W, DILATION_W, OUT_WIDTH};
    Images image = {a.image, HEIGHT, WIDTH, CHANNELS, STRIDE_H * DILATION_H, STRIDE_W * DILATION_W,
                    TAPS_H,  TAPS_W, zeros};
    int tiles = band.rows * tile_count(down) * tile_count(across);
    vec *inputs = (vec *)a.inputs, *products = (vec *)a.products;
    Patch mine = share_matrix(band.team, tiles, TILE_ROWS, OUTPUTS, PANEL);

    for (int first = mine.rows.begin; first < mine.rows.end; first += BLOCK_TILES) {
        int count = min_int(BLOCK_TILES, mine.rows.end - first), pixels[BLOCK_TILES];
        for (int t = 0; t < BLOCK_TILES; t++) {
            Corner corner = tile_corner(down, across, first + t);
            pixels[t] = (corner.image * OUT_HEIGHT + corner.y) * OUT_WIDTH + corner.x;
        }
        for (int t = 0; t < count; t++)
            for (int p = 0; p < PIECES; p++)
                winograd_input_tile(
                    inputs + t * TILE_STEP + p * VECTORS, INPUT_STEP, image,
                    piece_corner(down, across, tile_corner(down, across, first + t), p));

        for (int col = mine.columns.begin; col < mine.columns.end; col += PANEL) {
            const float *weights = a.packed + (size_t)col * POINTS * PIECES * CHANNELS;
            for (size_t point = 0; point < POINTS; point++, weights += POINT_WEIGHTS) {
                for (int t = 0; t < count; t += TILE_ROWS) {
                    // The last points each fetch a pixel of these tiles for the store hook.
                    int cell = (int)point - (POINTS - CELLS);
                    for (int r = 0; r < TILE_ROWS && cell >= 0; r++)
                        for (int c = 0; c < panel_width(col, PANEL, OUTPUTS); c += LINE_FLOATS)
                            instance_prefetch(a, place(pixels[t + r] +
                                                           cell / OUT_W * DILATION_H * OUT_WIDTH +
                                                           cell % OUT_W * DILATION_W,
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
                        if (piece_needs(down, across, (int)p, (int)point))
                            TILE_MULTIPLY_AHEAD(tile, (const float *)(left + p * VECTORS), offsets,
                                                1, weights + p * CHANNELS * PANEL, PANEL, CHANNELS,
                                                ahead + p * CHANNELS * AHEAD, AHEAD);
                    TILE_STORE(tile, (float *)(products + point * PRODUCT_STEP + t * TILE_VECTORS),
                               PANEL);
                }
            }

            for (int t = 0; t < count; t++) {
                Corner corner = tile_corner(down, across, first + t);

                for (int c = 0; c < panel_width(col, PANEL, OUTPUTS); c += LANES) {
                    const vec *m = products + t * TILE_VECTORS + c / LANES;
                    vec half[WINOGRAD_OUT * WINOGRAD_IN], line[WINOGRAD_OUT];
                    for (size_t x = 0; x < IN_W; x++)
                        ALONG(TAPS_H, winograd_output, half + x, IN_W, m + x * PRODUCT_STEP,
                              IN_W * PRODUCT_STEP);
                    for (int y = 0; tile_has(down, corner.y, y); y++) {
                        ALONG(TAPS_W, winograd_output, line, 1, half + y * IN_W, 1);
                        UNROLL
                        for (int x = 0; x < OUT_W; x++)
                            if (tile_has(across, corner.x, x))
                                instance_store(
                                    a,
                                    place(pixels[t] + y * DILATION_H * OUT_WIDTH + x * DILATION_W,
                                          col + c, OUTPUTS),
                                    line[x]);
                    }
                }
            }
        }
    }
}
