// The maximum of one window.
#ifndef GRADCC_KERNELS_POOL_H
#define GRADCC_KERNELS_POOL_H

#include "image.h"

typedef struct {
    int in_line;
    ptrdiff_t y_stride, x_stride;
} Cells;

typedef struct {
    vec value;
    ivec winner;
} Maximum;

INLINE Maximum window_maximum(const float *image, ptrdiff_t corner, Cells cells, Range down,
                              Range along) {
    Maximum best = {vec_splat(-INFINITY), ivec_splat(down.begin * cells.in_line + along.begin)};
    for (int y = down.begin; y < down.end; y++) {
        for (int x = along.begin; x < along.end; x++) {
            vec value = vec_load(image + (corner + y * cells.y_stride + x * cells.x_stride));
            ivec wins = (value > best.value) | vec_is_nan(value);
            best.value = vec_select(wins, value, best.value);
            best.winner = ivec_select(wins, ivec_splat(y * cells.in_line + x), best.winner);
        }
    }
    return best;
}

#endif
