// left [rows, depth] times right [depth, COLUMNS]. Either may be stored transposed; a transposed
// left has the batch in its depth. A block of `right` is packed into panels that stay in the
// second-level cache, while a tile's rows of `left` stay in the first.
#include "kernels/parts.h"

// BEGIN hooks
typedef struct {
    const float *left, *right, *bias;
    float *panels, *sums, *part, *output;
    size_t part_bytes;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.left + at.row * 301 + at.col);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, vec_relu(value + vec_load(a.bias + at.col)),
              at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch_to_write(a.output + at.row * 37 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, DEPTH = 301, LEFT_TRANSPOSED = 0, RIGHT_TRANSPOSED = 1 };
    enum { LEFT_IN_MEMORY = 1, SHARES_DEPTH = 1, OWNED_UNIT = 0 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 2, PACKS_RIGHT = 1 };
    enum { BLOCK_ROWS = 48, BLOCK_COLUMNS = 32, BLOCK_DEPTH = 128 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, PACKS_LEFT = LEFT_TRANSPOSED || !LEFT_IN_MEMORY };
    // A transposed left is copied a few whole vectors of rows at a time.
    enum { LEFT_PITCH = ROUND_UP(TILE_ROWS - 1, LANES) + LANES };
    int depth = LEFT_TRANSPOSED ? band.rows * DEPTH : DEPTH;
    Range span = SHARES_DEPTH ? share_depth(band.team, depth) : (Range){0, depth};
    Team team = SHARES_DEPTH ? (Team){.size = 1} : band.team;
    Matrix right = matrix(a.right, depth, COLUMNS, RIGHT_TRANSPOSED);
    bool one_pass = depth <= BLOCK_DEPTH;
    // Asking for a tile's lines helps only if summing it takes about as long as they do.
    enum { LEAST_DEPTH_TO_FETCH = 8 };
    bool fetches = !SHARES_DEPTH && depth >= LEAST_DEPTH_TO_FETCH;
    int rows = LEFT_TRANSPOSED ? ROWS : band.rows * ROWS;
    Patch mine = owns_columns(team, COLUMNS, OWNED_UNIT)
                     ? (Patch){{0, rows}, own_columns(team, COLUMNS, OWNED_UNIT)}
                     : share_matrix(team, rows, TILE_ROWS, COLUMNS, PANEL);

    if (!LEFT_IN_MEMORY && !LEFT_TRANSPOSED && ROWS == 1)
        aim_upcoming(band.team.upcoming, mine.rows, span, DEPTH);

    for (int col = mine.columns.begin; col < mine.columns.end; col += BLOCK_COLUMNS) {
        int width = min_int(BLOCK_COLUMNS, mine.columns.end - col);
        for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_ROWS) {
            int bottom = min_int(top + BLOCK_ROWS, mine.rows.end);
            for (int k = span.begin; k < span.end; k += BLOCK_DEPTH) {
                int count = min_int(BLOCK_DEPTH, span.end - k);
                bool is_last = k + count == span.end;
                Matrix block = part_of(right, k, count, col, width);
                if (PACKS_RIGHT && (!one_pass || top == mine.rows.begin))
                    pack_panels(a.panels, PANEL, (size_t)BLOCK_DEPTH * PANEL + LANES, block);

                _Alignas(64) float packed[PACKS_LEFT ? BLOCK_DEPTH * LEFT_PITCH : 1];
                for (int row = top, packed_row = -LEFT_PITCH; row < bottom; row += TILE_ROWS) {
                    int height = min_int(TILE_ROWS, bottom - row);
                    size_t offsets[TILE_ROWS];
                    const float *left;
                    if (LEFT_TRANSPOSED) {
                        if (row + height > packed_row + LEFT_PITCH) {
                            packed_row = row / LANES * LANES;
                            for (int i = 0; i < count; i++)
                                for (int r = 0; r < LEFT_PITCH && packed_row + r < ROWS; r += LANES)
                                    vec_store(packed + i * LEFT_PITCH + r,
                                              instance_load(a, place(k + i, packed_row + r, ROWS)),
                                              LANES);
                        }
                        left = packed + (row - packed_row);
                        TILE_OFFSETS(offsets, height, 1);
                    } else if (PACKS_LEFT) {
                        for (int r = 0; r < height; r++)
                            for (int i = 0; i < count; i += LANES)
                                vec_store(packed + r * BLOCK_DEPTH + i,
                                          instance_load(a, place(row + r, k + i, DEPTH)), LANES);
                        left = packed;
                        TILE_OFFSETS(offsets, height, BLOCK_DEPTH);
                    } else {
                        left = a.left + (size_t)row * DEPTH + k;
                        TILE_OFFSETS(offsets, height, DEPTH);
                    }

                    float *sums = a.sums + (one_pass ? 0 : (row - top) * BLOCK_COLUMNS);
                    for (int c = 0; c < width; c += PANEL) {
                        fetch_upcoming(band.team.upcoming);
                        for (int r = 0; r < height && is_last && fetches; r++)
                            for (int i = c; i < min_int(c + PANEL, width); i += LINE_FLOATS)
                                instance_prefetch(a, place(row + r, col + i, COLUMNS));
                        vec tile[TILE_ROWS][TILE_VECTORS];
                        TILE_CLEAR(tile);
                        TILE_MULTIPLY(tile, left, offsets, LEFT_TRANSPOSED ? LEFT_PITCH : 1,
                                      PACKS_RIGHT ? a.panels + c * BLOCK_DEPTH + c / TILE_VECTORS
                                                  : block.at + c,
                                      PACKS_RIGHT ? PANEL : COLUMNS, count);
                        if (k == span.begin)
                            TILE_STORE(tile, sums + c, BLOCK_COLUMNS);
                        else
                            TILE_ADD_TO(tile, sums + c, BLOCK_COLUMNS);
                    }
                    for (int r = 0; r < height && is_last; r++) {
                        for (int c = 0; c < width; c += LANES) {
                            Place at = place(row + r, col + c, COLUMNS);
                            vec sum = vec_load(sums + r * BLOCK_COLUMNS + c);
                            if (SHARES_DEPTH)
                                vec_store(a.part + at.row * COLUMNS + at.col, sum, at.lanes);
                            else
                                instance_store(a, at, sum);
                        }
                    }
                }
            }
        }
    }
    if (!SHARES_DEPTH)
        return;
    Parts parts = wait_for_parts(band.team, a.part, a.part_bytes, band.rows * ROWS, COLUMNS, DEPTH);
    for (int row = parts.rows.begin; row < parts.rows.end; row++)
        for (int col = 0; col < COLUMNS; col += LANES)
            instance_store(a, place(row, col, COLUMNS), sum_of_parts(parts, row, col));
}
