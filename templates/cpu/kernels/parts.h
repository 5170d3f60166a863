// A product that is deep and has a small result is shared by its depth. Each worker leaves its
// part of the result in its own memory, `part_bytes` after the worker before.
#ifndef GRADCC_KERNELS_PARTS_H
#define GRADCC_KERNELS_PARTS_H

#include "team.h"
#include "tile.h"

// This worker's depth, in whole vectors. With too few of those, the last workers have none.
INLINE Range share_depth(Team team, int depth) {
    team.size = min_int(team.size, DIVIDE_UP(depth, LANES));
    return team.rank < team.size ? share_units(team, depth, LANES) : (Range){0, 0};
}

// A vector of the result goes to the store hook; one of a part is kept.
#define STORE_OR_KEEP(store, a, is_part, at, columns, value)                                       \
    ((is_part) ? vec_store((a).part + (at).row * (columns) + (at).col, value, (at).lanes)          \
               : store(a, at, value))

// Waits for all the parts, and gives this worker's rows of their sum to the store hook.
#define STORE_SUM_OF_PARTS(store, a, team, rows, columns, depth)                                   \
    do {                                                                                           \
        size_t pitch_ = (a).part_bytes / sizeof(float);                                            \
        const float *first_ = (a).part - (team).rank * pitch_;                                     \
        int parts_ = min_int((team).size, DIVIDE_UP(depth, LANES));                                \
        Range mine_ = share(team, rows);                                                           \
        team_sync(team);                                                                           \
        for (size_t part_ = 0; part_ < (size_t)parts_; part_++)                                    \
            prefetch_floats(first_ + part_ * pitch_ + (size_t)mine_.begin * (columns),             \
                            (mine_.end - mine_.begin) * (columns) + LINE_FLOATS);                  \
        for (int row_ = mine_.begin; row_ < mine_.end; row_++)                                     \
            for (int col_ = 0; col_ < (columns); col_ += LANES)                                    \
                store(a, place(row_, col_, columns),                                               \
                      vec_sum_parts(first_ + (size_t)row_ * (columns) + col_, parts_,              \
                                    (a).part_bytes));                                              \
    } while (0)

#endif
