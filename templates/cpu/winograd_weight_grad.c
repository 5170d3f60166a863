// The weight gradient of a 3x3 convolution of stride 1, by the transpose of Winograd's algorithm.
// For each of the 36 points it is a matrix product whose depth is the tiles. The sums last through
// the team's bands, and are transformed back after the last.
#include "kernels/team.h"
#include "kernels/tile.h"
#include "kernels/winograd.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *inputs, *outputs, *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 21 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 21, OUT_HEIGHT = 11, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { PAD_H = 1, PAD_W = 1, TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_TILES = 18 };
    // END constants
    enum {
        DOWN = DIVIDE_UP(OUT_HEIGHT, WINOGRAD_OUT),
        ACROSS = DIVIDE_UP(OUT_WIDTH, WINOGRAD_OUT)
    };
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(CHANNELS, PANEL) };
    enum { VECTORS = DIVIDE_UP(CHANNELS, LANES), OUT_VECTORS = DIVIDE_UP(OUTPUTS, LANES) };
    // In vectors, from one point to the next.
    enum { INPUT_STEP = BLOCK_TILES * VECTORS + 2, OUTPUT_STEP = BLOCK_TILES * OUT_VECTORS + 2 };
    enum {
        SUM_ROWS = ROUND_UP(OUTPUTS, TILE_ROWS),
        SUM_STEP = SUM_ROWS * PANELS * TILE_VECTORS + 2
    };
    static const float zeros[(VECTORS + OUT_VECTORS) * LANES];
    Images image = {a.image, HEIGHT, WIDTH, CHANNELS, PAD_H, PAD_W, zeros};
    Images gradient = {a.gradient, OUT_HEIGHT, OUT_WIDTH, OUTPUTS, 0, 0, zeros};
    vec *inputs = (vec *)a.inputs, *outputs = (vec *)a.outputs, *sums = (vec *)a.sums;

    for (int first = 0; first < band.rows * DOWN * ACROSS; first += BLOCK_TILES) {
        int count = min_int(BLOCK_TILES, band.rows * DOWN * ACROSS - first);
        Range tiles = share(band.team, count);
        for (int t = tiles.begin; t < tiles.end; t++) {
            Corner corner = tile_corner(first + t, DOWN, ACROSS);
            winograd_input_tile(inputs + t * VECTORS, INPUT_STEP, image, corner);
            winograd_gradient_tile(outputs + t * OUT_VECTORS, OUTPUT_STEP, gradient, corner);
        }
        team_sync(band.team);

        Range tasks = share(band.team, WINOGRAD_POINTS * PANELS);
        for (int task = tasks.begin; task < tasks.end; task++) {
            size_t point = (size_t)task / PANELS, panel = (size_t)task % PANELS;
            const float *left = (const float *)(outputs + point * OUTPUT_STEP);
            const float *right = (const float *)(inputs + point * INPUT_STEP) + panel * PANEL;
            float *to = (float *)(sums + point * SUM_STEP) + panel * SUM_ROWS * PANEL;
            for (int row = 0; row < OUTPUTS; row += TILE_ROWS, to += TILE_ROWS * PANEL) {
                size_t offsets[TILE_ROWS];
                TILE_OFFSETS(offsets, TILE_ROWS, 1);
                vec tile[TILE_ROWS][TILE_VECTORS];
                TILE_CLEAR(tile);
                TILE_MULTIPLY(tile, left + row, offsets, OUT_VECTORS * LANES, right,
                              VECTORS * LANES, count);
                if (band.is_first && first == 0)
                    TILE_STORE(tile, to, PANEL);
                else
                    TILE_ADD_TO(tile, to, PANEL);
            }
        }
        team_sync(band.team);
    }
    if (!band.is_last)
        return;

    Range rows = share(band.team, OUTPUTS);
    for (int v = 0; v < VECTORS; v++) {
        for (int row = rows.begin; row < rows.end; row++) {
            const vec *u =
                sums + (v / TILE_VECTORS * SUM_ROWS + row) * TILE_VECTORS + v % TILE_VECTORS;
            vec half[3 * WINOGRAD_IN], taps[9];
            for (size_t x = 0; x < WINOGRAD_IN; x++)
                winograd_weight_back(half + x, WINOGRAD_IN, u + x * SUM_STEP,
                                     (size_t)WINOGRAD_IN * SUM_STEP);
            for (int y = 0; y < 3; y++)
                winograd_weight_back(taps + 3 * y, 1, half + y * WINOGRAD_IN, 1);
            for (int tap = 0; tap < 9; tap++)
                instance_store(a, place(row * 9 + tap, v * LANES, CHANNELS), taps[tap]);
        }
    }
}
