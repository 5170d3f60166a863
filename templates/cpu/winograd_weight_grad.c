// A convolution's gradient by its weight, by the transpose of Winograd's algorithm.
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
    enum { KERNEL_H = 5, KERNEL_W = 3, STRIDE_H = 1, STRIDE_W = 1, PAD_H = 2, PAD_W = 1 };
    enum { DILATION_H = 1, DILATION_W = 2, TAPS_H = 3, TAPS_W = 3 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_TILES = 18 };
    // END constants
    enum { PIECES_W = WINOGRAD_PIECES(KERNEL_W, STRIDE_W, TAPS_W) };
    enum { PIECES = WINOGRAD_PIECES(KERNEL_H, STRIDE_H, TAPS_H) * PIECES_W };
    enum { IN_W = TILE_IN(TAPS_W), POINTS = TILE_IN(TAPS_H) * IN_W };
    enum { PANEL = TILE_VECTORS * LANES, VECTORS = DIVIDE_UP(CHANNELS, LANES) };
    enum {
        OUT_VECTORS = DIVIDE_UP(OUTPUTS, LANES),
        PANELS = DIVIDE_UP(PIECES * VECTORS, TILE_VECTORS)
    };
    // In vectors, from one tile to the next and from one point to the next. Both are odd, since a
    // power of two would thrash the cache.
    enum { INPUT_PITCH = PIECES * VECTORS | 1, INPUT_STEP = BLOCK_TILES * INPUT_PITCH | 1 };
    enum { OUTPUT_PITCH = OUT_VECTORS | 1, OUTPUT_STEP = BLOCK_TILES * OUTPUT_PITCH | 1 };
    enum {
        SUM_ROWS = ROUND_UP(OUTPUTS, TILE_ROWS),
        SUM_STEP = SUM_ROWS * PANELS * TILE_VECTORS + 2
    };
    static const float zeros[(VECTORS + OUT_VECTORS) * LANES];
    Tiling down = {KERNEL_H, STRIDE_H, TAPS_H, PAD_H, DILATION_H, OUT_HEIGHT};
    Tiling across = {KERNEL_W, STRIDE_W, TAPS_W, PAD_W, DILATION_W, OUT_WIDTH};
    Images image = {a.image, HEIGHT, WIDTH, CHANNELS, STRIDE_H * DILATION_H, STRIDE_W * DILATION_W,
                    TAPS_H,  TAPS_W, zeros};
    int tiles = band.rows * tile_count(down) * tile_count(across);
    Images gradient = {a.gradient, OUT_HEIGHT, OUT_WIDTH, OUTPUTS, DILATION_H,
                       DILATION_W, TAPS_H,     TAPS_W,    zeros};
    vec *inputs = (vec *)a.inputs, *outputs = (vec *)a.outputs, *sums = (vec *)a.sums;

    for (int first = 0; first < tiles; first += BLOCK_TILES) {
        int count = min_int(BLOCK_TILES, tiles - first);
        Range mine = share(band.team, count);
        for (int t = mine.begin; t < mine.end; t++) {
            Corner corner = tile_corner(down, across, first + t);
            for (int p = 0; p < PIECES; p++)
                winograd_input_tile(inputs + t * INPUT_PITCH + p * VECTORS, INPUT_STEP, image,
                                    piece_corner(down, across, corner, p));
            winograd_gradient_tile(outputs + t * OUTPUT_PITCH, OUTPUT_STEP, gradient, corner);
        }
        team_sync(band.team);

        Range tasks = share(band.team, POINTS * PANELS);
        for (int task = tasks.begin; task < tasks.end; task++) {
            size_t point = (size_t)task / PANELS, panel = (size_t)task % PANELS;
            bool is_needed = false; // else it goes only to taps beyond the kernel
            for (int v = 0; v < TILE_VECTORS; v++)
                is_needed |= piece_needs(down, across, ((int)panel * TILE_VECTORS + v) / VECTORS,
                                         (int)point);
            if (!is_needed)
                continue;
            const float *left = (const float *)(outputs + point * OUTPUT_STEP);
            const float *right = (const float *)(inputs + point * INPUT_STEP) + panel * PANEL;
            float *to = (float *)(sums + point * SUM_STEP) + panel * SUM_ROWS * PANEL;
            // Each tile fetches its share of the next point's operands.
            enum { TURNS = PANELS * SUM_ROWS / TILE_ROWS };
            enum {
                LEFT_AHEAD = DIVIDE_UP(OUTPUT_STEP * LANES, TURNS),
                AHEAD = DIVIDE_UP(INPUT_PITCH * LANES, TURNS)
            };
            for (int row = 0; row < OUTPUTS; row += TILE_ROWS, to += TILE_ROWS * PANEL) {
                size_t turn = (panel * SUM_ROWS + row) / TILE_ROWS, offsets[TILE_ROWS];
                prefetch_floats(left + OUTPUT_STEP * LANES + turn * LEFT_AHEAD, LEFT_AHEAD);
                prefetch_floats(to, TILE_ROWS * PANEL);
                TILE_OFFSETS(offsets, TILE_ROWS, 1);
                vec tile[TILE_ROWS][TILE_VECTORS];
                TILE_CLEAR(tile);
                TILE_MULTIPLY_AHEAD(tile, left + row, offsets, OUTPUT_PITCH * LANES, right,
                                    INPUT_PITCH * LANES, count,
                                    (const float *)(inputs + (point + 1) * INPUT_STEP) +
                                        turn * count * AHEAD,
                                    AHEAD);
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
    for (int panel = 0; panel < PANELS; panel++) {
        for (int row = rows.begin; row < rows.end; row++) {
            for (int v = panel * TILE_VECTORS;
                 v < min_int((panel + 1) * TILE_VECTORS, PIECES * VECTORS); v++) {
                const vec *u = sums + (panel * SUM_ROWS + row) * TILE_VECTORS + v % TILE_VECTORS;
                vec half[TAPS_H * IN_W], taps[TAPS_H * TAPS_W];
                for (size_t x = 0; x < IN_W; x++)
                    ALONG(TAPS_H, winograd_weight_back, half + x, IN_W, u + x * SUM_STEP,
                          (size_t)IN_W * SUM_STEP);
                for (int y = 0; y < TAPS_H; y++)
                    ALONG(TAPS_W, winograd_weight_back, taps + TAPS_W * y, 1, half + y * IN_W, 1);

                for (int t = 0; t < TAPS_H * TAPS_W; t++) {
                    int y = piece_tap(down, v / VECTORS / PIECES_W, t / TAPS_W);
                    int x = piece_tap(across, v / VECTORS % PIECES_W, t % TAPS_W);
                    if (y < KERNEL_H && x < KERNEL_W)
                        instance_store(a,
                                       place((row * KERNEL_H + y) * KERNEL_W + x,
                                             v % VECTORS * LANES, CHANNELS),
                                       taps[t]);
                }
            }
        }
    }
}
