// The samples [rows, DEPTH] times the transpose of a narrow weight [COLUMNS, DEPTH]. The workers
// split the features, here and in the weight's gradient, so that only the few results pass between
// their cores, and never a weight.
#include "kernels/parts.h"

// BEGIN hooks
typedef struct {
    const float *samples, *weight;
    float *part, *output;
    size_t part_bytes;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.samples + at.row * 301 + at.col);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 13 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 13, DEPTH = 301, TILE_ROWS = 2, TILE_COLUMNS = 4, GATHERS = 1 };
    // END constants
    enum { WHOLE = DEPTH / LANES * LANES, ROWS_AHEAD = 8 * TILE_ROWS };
    int rows = band.rows * ROWS;
    Range mine = share_depth(band.team, DEPTH);
    if (GATHERS && ROWS == 1)
        aim_upcoming(band.team.upcoming, (Range){0, rows}, mine, DEPTH);
    for (int i = 0; i < ROWS_AHEAD * COLUMNS; i += LINE_FLOATS)
        prefetch_to_write(a.part + i);

    for (int row = 0; row < rows; row += TILE_ROWS) {
        size_t left_at[TILE_ROWS], right_at[TILE_COLUMNS];
        TILE_OFFSETS(left_at, rows - row, 1);
        for (int i = 0; i < TILE_ROWS * COLUMNS; i += LINE_FLOATS)
            prefetch_to_write(a.part + (size_t)(row + ROWS_AHEAD) * COLUMNS + i);
        float dots[TILE_ROWS][COLUMNS + TILE_COLUMNS + LANES];
        for (int col = 0; col < COLUMNS; col += TILE_COLUMNS) {
            const float *weight = a.weight + (size_t)col * DEPTH;
            TILE_OFFSETS(right_at, panel_width(col, TILE_COLUMNS, COLUMNS), DEPTH);
            fetch_upcoming(band.team.upcoming);
            vec tile[TILE_ROWS][TILE_COLUMNS];
            TILE_CLEAR(tile);
            for (size_t k = (size_t)mine.begin; k < (size_t)min_int(mine.end, WHOLE); k += LANES)
                TILE_DOT(tile, instance_load(a, (Place){row + left_at[r_], k, LANES}),
                         vec_load(weight + right_at[v_] + k), LANES);
            if (mine.begin <= WHOLE && WHOLE < mine.end)
                TILE_DOT(tile, instance_load(a, (Place){row + left_at[r_], WHOLE, DEPTH % LANES}),
                         vec_load(weight + right_at[v_] + WHOLE), DEPTH % LANES);
            TILE_SUM_LANES(tile, dots[r_] + col);
        }
        for (int r = 0; r < min_int(TILE_ROWS, rows - row); r++)
            for (int col = 0; col < COLUMNS; col += LANES)
                vec_store(a.part + (size_t)(row + r) * COLUMNS + col, vec_load(dots[r] + col),
                          LANES);
    }
    Parts parts = wait_for_parts(band.team, a.part, a.part_bytes, rows, COLUMNS, DEPTH);
    for (int row = parts.rows.begin; row < parts.rows.end; row++)
        for (int col = 0; col < COLUMNS; col += LANES)
            instance_store(a, place(row, col, COLUMNS), sum_of_parts(parts, row, col));
}
