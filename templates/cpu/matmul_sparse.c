// left [rows, depth] times right [depth, COLUMNS], skipping the zeros of `left`. A word's depth of
// one panel of `right` stays in the first-level cache, and each row adds only the rows of it that
// its bits name. With a BACKGROUND, it is left's first value that is skipped, and its share of the
// result, the same for every row, is added once.
#include "kernels/parts.h"
#include "kernels/sparse.h"

// BEGIN hooks
typedef struct {
    const float *left, *right;
    float *factors, *panel, *sums, *part, *output;
    size_t part_bytes;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.left + at.row * 301 + at.col);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch_to_write(a.output + at.row * 37 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, DEPTH = 301, LEFT_TRANSPOSED = 0, RIGHT_TRANSPOSED = 1 };
    enum { LEFT_IN_MEMORY = 1, SHARES_DEPTH = 1, OWNED_UNIT = 0 };
    enum {
        BACKGROUND = 1,
        TILE_VECTORS = 5,
        BLOCK_ROWS = 48,
        BLOCK_COLUMNS = 40,
        BLOCK_DEPTH = 64
    };
    enum { FETCHES_RIGHT = 1 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, AHEAD = 4 };

    int depth = LEFT_TRANSPOSED ? band.rows * DEPTH : DEPTH;
    int rows = LEFT_TRANSPOSED ? ROWS : band.rows * ROWS;
    Matrix left = matrix(a.left, rows, depth, LEFT_TRANSPOSED);
    Range span = SHARES_DEPTH ? share_depth(band.team, depth) : (Range){0, depth};
    Team team = SHARES_DEPTH ? (Team){.size = 1} : band.team;
    Matrix right = matrix(a.right, depth, COLUMNS, RIGHT_TRANSPOSED);
    float background =
        BACKGROUND ? instance_load(a, place(0, 0, LEFT_TRANSPOSED ? ROWS : DEPTH))[0] : 0;
    Patch mine = owns_columns(team, COLUMNS, OWNED_UNIT)
                     ? (Patch){{0, rows}, own_columns(team, COLUMNS, OWNED_UNIT)}
                     : share_matrix(team, rows, LANES, COLUMNS, PANEL);

    if (!LEFT_IN_MEMORY && !LEFT_TRANSPOSED && ROWS == 1)
        aim_upcoming(band.team.upcoming, mine.rows, span, DEPTH);

    for (int first = mine.columns.begin; first < mine.columns.end; first += BLOCK_COLUMNS) {
        int width = min_int(BLOCK_COLUMNS, mine.columns.end - first);
        for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_ROWS) {
            int height = min_int(BLOCK_ROWS, mine.rows.end - top);
            _Alignas(64) float shared[BACKGROUND ? BLOCK_COLUMNS : 1] = {0};
            for (int k = span.begin; k < span.end; k += BLOCK_DEPTH) {
                int count = min_int(BLOCK_DEPTH, span.end - k);
                bool is_last = k + count == span.end;
                uint64_t nonzero[BLOCK_ROWS];
                for (int r = 0; r < height; r += LEFT_TRANSPOSED ? LANES : 1) {
                    for (int i = 0; i < count; i += LANES) {
                        vec block[LANES];
                        UNROLL
                        for (int j = 0; j < (LEFT_TRANSPOSED ? LANES : 1); j++)
                            block[j] = instance_load(
                                a, LEFT_TRANSPOSED
                                       ? place(min_int(k + i + j, depth - 1), top + r, ROWS)
                                       : place(top + r, k + i, DEPTH));
                        if (LEFT_TRANSPOSED)
                            vec_transpose(block);
                        UNROLL
                        for (int j = 0; j < (LEFT_TRANSPOSED ? LANES : 1); j++)
                            vec_store(a.factors + (r + j) * BLOCK_DEPTH + i,
                                      BACKGROUND ? difference_from(block[j], background) : block[j],
                                      LANES);
                    }
                }
                for (int r = 0; r < height; r++)
                    nonzero[r] =
                        nonzero_bits(a.factors + r * BLOCK_DEPTH, BLOCK_DEPTH) & first_bits(count);

                for (int c = 0; c < width; c += PANEL) {
                    int col = first + c, valid = panel_width(col, PANEL, COLUMNS);
                    pack_panels(a.panel, PANEL, 0, part_of(right, k, count, col, valid));
                    bool last = c + PANEL >= width;
                    Matrix next = part_of(right, last ? k + count : k, BLOCK_DEPTH,
                                          last ? first : col + PANEL, PANEL);
                    vec tile[1][TILE_VECTORS];
                    if (BACKGROUND) {
                        TILE_CLEAR(tile);
                        for (int i = 0; i < count; i++)
                            TILE_ADD_MULTIPLE(tile, background, a.panel + i * PANEL, 0);
                        TILE_ADD_TO(tile, shared + c, 0);
                    }
                    for (int r = 0; r < height; r++) {
                        float *sums =
                            a.sums + (depth <= BLOCK_DEPTH ? 0 : c * BLOCK_ROWS + r * PANEL);
                        if (FETCHES_RIGHT)
                            prefetch_runs(next, r, height);
                        for (int v = 0; v < valid && is_last && !SHARES_DEPTH && r + AHEAD < height;
                             v += LINE_FLOATS)
                            instance_prefetch(a, place(top + r + AHEAD, col + v, COLUMNS));
                        if (last && LEFT_IN_MEMORY)
                            prefetch_runs(part_of(left, top, height, k + count, BLOCK_DEPTH), r,
                                          height);
                        TILE_CLEAR(tile);
                        for (uint64_t bits = nonzero[r]; bits; bits &= bits - 1) {
                            size_t i = lowest_bit(bits);
                            TILE_ADD_MULTIPLE(tile, a.factors[r * BLOCK_DEPTH + i],
                                              a.panel + i * PANEL, 0);
                        }
                        if (k == span.begin)
                            TILE_STORE(tile, sums, 0);
                        else
                            TILE_ADD_TO(tile, sums, 0);
                        if (LEFT_TRANSPOSED && is_last)
                            fetch_upcoming(band.team.upcoming);
                        for (int v = 0; v < valid && is_last; v += LANES) {
                            vec sum = vec_load(sums + v);
                            sum = BACKGROUND ? sum + vec_load(shared + c + v) : sum;
                            Place at = place(top + r, col + v, COLUMNS);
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
