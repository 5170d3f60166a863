// A max-pool's gradient, made dense: each pixel gathers from the windows that it won.
#include "kernels/image.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *gradient;
    const uint8_t *winners;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 19, OUT_HEIGHT = 6, OUT_WIDTH = 5 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 2 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { VECTORS = 2 };
    // END constants
    enum { PANEL = VECTORS * LANES };
    enum { EXTENT_H = (KERNEL_H - 1) * DILATION_H + 1, EXTENT_W = (KERNEL_W - 1) * DILATION_W + 1 };
    Range lines = share(band.team, band.rows * HEIGHT);
    for (int line = lines.begin; line < lines.end; line++) {
        int y = line % HEIGHT + PAD_H;
        Range down = windows_over(y, EXTENT_H, STRIDE_H, OUT_HEIGHT);
        for (int x = PAD_W; x < WIDTH + PAD_W; x++) {
            Range along = windows_over(x, EXTENT_W, STRIDE_W, OUT_WIDTH);
            for (int first = 0; first < CHANNELS; first += PANEL) {
                vec sums[1][VECTORS];
                TILE_CLEAR(sums);
                for (int oy = down.begin; oy < down.end; oy++) {
                    for (int ox = along.begin; ox < along.end; ox++) {
                        int dy = y - oy * STRIDE_H, dx = x - ox * STRIDE_W;
                        if (dy % DILATION_H != 0 || dx % DILATION_W != 0)
                            continue;
                        int cell = dy / DILATION_H * KERNEL_W + dx / DILATION_W;
                        size_t i = ((size_t)(line / HEIGHT * OUT_HEIGHT + oy) * OUT_WIDTH + ox) *
                                       CHANNELS +
                                   first;
                        FOR_TILE (sums)
                            IN_TILE(sums) +=
                                vec_select(ivec_load(IN_MATRIX(a.winners + i, 0)) == cell,
                                           vec_load(IN_MATRIX(a.gradient + i, 0)), vec_splat(0));
                    }
                }
                _Alignas(64) float values[PANEL];
                TILE_STORE(sums, values, 0);
                for (int c = 0; c < panel_width(first, PANEL, CHANNELS); c += LANES)
                    instance_store(a, place(line * WIDTH + x - PAD_W, first + c, CHANNELS),
                                   vec_load(values + c));
            }
        }
    }
}
