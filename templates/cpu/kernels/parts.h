// A product that is deep and has a small result is shared by its depth. Each worker leaves its
// part of the result in its own memory, `part_bytes` after the worker before.
#ifndef GRADCC_KERNELS_PARTS_H
#define GRADCC_KERNELS_PARTS_H

#include "team.h"
#include "tile.h"

INLINE Range share_depth(Team team, int depth) {
    return own_columns(team, depth, LANES);
}

typedef struct {
    const float *first;
    size_t part_bytes;
    int count, columns;
    Range rows; // that this worker finishes
} Parts;

INLINE Parts wait_for_parts(Team team, const float *own, size_t part_bytes, int rows, int columns,
                            int depth) {
    size_t pitch = part_bytes / sizeof(float);
    Parts parts = {own - team.rank * pitch, part_bytes, min_int(team.size, DIVIDE_UP(depth, LANES)),
                   columns, share(team, rows)};
    team_sync(team);
    for (size_t i = 0; i < (size_t)parts.count; i++)
        prefetch_floats(parts.first + i * pitch + (size_t)parts.rows.begin * columns,
                        (parts.rows.end - parts.rows.begin) * columns + LINE_FLOATS);
    return parts;
}

INLINE vec sum_of_parts(Parts parts, int row, int col) {
    return vec_sum_parts(parts.first + (size_t)row * parts.columns + col, parts.count,
                         parts.part_bytes);
}

#endif
