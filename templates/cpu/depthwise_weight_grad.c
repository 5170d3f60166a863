// The weight gradient of a depthwise convolution, or of groups that fit a vector. A few pixels of
// the output gradient stay in registers while the taps pass; their sums stay in the first-level
// cache.
#include "kernels/grouped.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 18 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 18, OUT_HEIGHT = 6, OUT_WIDTH = 9 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { GROUP = 2, TILE = 5, RUN = 3, BLOCK = 16 };
    // END constants
    // The sums are [vector of channels][diagonal][tap].
    enum {
        TAPS = KERNEL_H * KERNEL_W,
        DIAGONAL = TAPS * LANES,
        TILES = DIVIDE_UP(OUT_WIDTH, TILE)
    };
    Axis down = {HEIGHT, STRIDE_H, PAD_H, DILATION_H, false};
    Axis along = {WIDTH, STRIDE_W, PAD_W, DILATION_W, false};
    int last_left = (TILES - 1) * TILE, last_origin = tile_origin(along, last_left);

    Range mine = share_units(band.team, CHANNELS, LANES);
    for (int first = mine.begin; first < mine.end; first += BLOCK) {
        int end = min_int(first + BLOCK, mine.end);
        memset(a.sums, 0, sizeof(float) * BLOCK * GROUP * TAPS);
        for (int task = 0; task < band.rows * OUT_HEIGHT * TILES; task++) {
            int line = task / TILES, left = task % TILES * TILE, origin = tile_origin(along, left);
            const float *image = a.image + (size_t)(line / OUT_HEIGHT) * HEIGHT * WIDTH * CHANNELS;
            const float *gradient = a.gradient + ((size_t)line * OUT_WIDTH + left) * CHANNELS;
            int top = source_of(down, line % OUT_HEIGHT, 0);
            float *sums = a.sums;
            for (int col = first; col < end; col += LANES) {
                for (int k = 0; k < GROUP; k++, sums += DIAGONAL) {
                    vec g[TILE];
                    UNROLL
                    for (int t = 0; t < TILE; t++)
                        g[t] = last_left + t < OUT_WIDTH || left < last_left
                                   ? across_diagonal(
                                         vec_load(gradient + (size_t)t * CHANNELS + col), k, GROUP)
                                   : vec_splat(0);
                    for (int kh = 0; kh < KERNEL_H; kh++) {
                        int y = top + kh * DILATION_H;
                        if (!is_inside(down, y))
                            continue;
                        const float *from = image + (size_t)y * WIDTH * CHANNELS + col;
                        for (int run = 0; run < KERNEL_W; run += RUN) {
                            vec taps[1][RUN];
                            TILE_CLEAR(taps);
                            UNROLL
                            for (int t = 0; t < TILE; t++) {
                                UNROLL
                                for (int tap = 0; tap < RUN; tap++) {
                                    int x = source_of(along, t, run + tap);
                                    if (is_inside_tile(along, origin, last_origin, x))
                                        taps[0][tap] +=
                                            vec_load(from + ((ptrdiff_t)origin + x) * CHANNELS) *
                                            g[t];
                                }
                            }
                            TILE_ADD_TO(taps, sums + (kh * KERNEL_W + run) * LANES, 0);
                        }
                    }
                }
            }
        }
        for (int col = first; col < end; col += LANES) {
            float *sums = a.sums + (size_t)(col - first) * GROUP * TAPS;
            for (int i = TAPS; i < GROUP * TAPS; i++) // from the inputs' lanes to the outputs'
                vec_store(sums + i * LANES,
                          across_diagonal(vec_load(sums + i * LANES), i / TAPS, GROUP), LANES);
            for (int row = 0; row < TAPS * GROUP; row++)
                instance_store(
                    a, place(row, col, CHANNELS),
                    cross_rows(sums + row / GROUP * LANES, DIAGONAL, row % GROUP, GROUP));
        }
    }
}
