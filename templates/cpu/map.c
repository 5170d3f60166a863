// Element-wise work with no anchor: the hook does all of it.
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at) {
    size_t i = at.row * 301 + at.col;
    vec_store(a.output + i, vec_relu(vec_load(a.input + i)), at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch_to_write(a.output + at.row * 301 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 3, COLUMNS = 301, FETCHES = 1 };
    // END constants
    enum { PIECE = 256, PIECES = DIVIDE_UP(COLUMNS, PIECE), AHEAD = 512 };
    Range tasks = share(band.team, band.rows * ROWS * PIECES);
    int end = tasks.end / PIECES * COLUMNS + tasks.end % PIECES * PIECE;
    int begin = tasks.begin / PIECES * COLUMNS + tasks.begin % PIECES * PIECE;
    for (int i = begin; i < min_int(begin + AHEAD, end) && FETCHES; i += LINE_FLOATS)
        instance_prefetch(a, (Place){0, (size_t)i, LANES});
    for (int task = tasks.begin; task < tasks.end; task++) {
        int row = task / PIECES, first = task % PIECES * PIECE;
        for (int col = first; col < min_int(first + PIECE, COLUMNS); col += LANES) {
            // Rows follow each other in memory, so this may reach into later ones.
            if (FETCHES && col % LINE_FLOATS == 0 && row * COLUMNS + col + AHEAD < end)
                instance_prefetch(a, place(row, col + AHEAD, COLUMNS));
            instance_store(a, place(row, col, COLUMNS));
        }
    }
}
