// Transposes matrices of WIDTH rows into HEIGHT rows. The hook sees the result as rows of COLUMNS:
// each matrix's own, or a whole matrix if that is too narrow for vectors, as in a channel shuffle.
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { MATRICES = 3, HEIGHT = 19, WIDTH = 37, COLUMNS = 37, PIECE = 48 };
    // END constants
    enum { IS_NARROW = COLUMNS != WIDTH, ROWS = HEIGHT * WIDTH / COLUMNS };
    enum { TILE_ROWS = IS_NARROW ? 1 : LANES, TILES = DIVIDE_UP(ROWS, TILE_ROWS) };
    _Alignas(64) float turned[TILE_ROWS * PIECE] = {0};
    Range tasks = share(band.team, band.rows * MATRICES * TILES);
    for (int task = tasks.begin; task < tasks.end; task++) {
        const float *from = a.input + (size_t)task / TILES * HEIGHT * WIDTH;
        int top = task % TILES * TILE_ROWS, first_row = task / TILES * ROWS + top;
        for (int left = 0; left < COLUMNS; left += PIECE) {
            if (IS_NARROW)
                for (size_t y = 0; y < HEIGHT; y++)
                    for (size_t x = 0; x < WIDTH; x++)
                        turned[y * WIDTH + x] = from[x * HEIGHT + y];
            else
                pack_panels(turned, PIECE, 0,
                            part_of(matrix(from, HEIGHT, WIDTH, true), top, LANES, left, PIECE));
            for (int r = 0; r < panel_width(top, TILE_ROWS, ROWS); r++)
                for (int c = 0; c < panel_width(left, PIECE, COLUMNS); c += LANES)
                    instance_store(a, place(first_row + r, left + c, COLUMNS),
                                   vec_load(turned + r * PIECE + c));
        }
    }
}
