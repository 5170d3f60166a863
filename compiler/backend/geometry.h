// The sizes that every target's templates take, and the arithmetic of cutting sizes up.
#ifndef GRADCC_BACKEND_GEOMETRY_H
#define GRADCC_BACKEND_GEOMETRY_H

#include "backend/routine.h"

// A convolution or a pool, the same for it and for its gradients.
typedef struct {
    int height, width, channels, out_height, out_width, outputs;
    Window window;
} Geometry;

Geometry geometry_of(const Node *anchor);

static inline int taps_of(Geometry g) {
    return g.window.size[0] * g.window.size[1];
}

bool stage_takes_batch(const Stage *stage);
// The most samples that it runs on at a time. With no batch, windowed ops count images, and the
// rest see one sample that holds everything.
int stage_samples(const Plan *plan, const Stage *stage);

// A sample of `shape` as ROWS of COLUMNS.
void define_rows(Routine *routine, Shape shape, int64_t columns);
void define_image_sizes(Routine *routine, Geometry geometry, bool with_outputs);
void define_window(Routine *routine, Window window, bool with_dilation);

static inline int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t b) {
    return divide_up(a, b) * b;
}

static inline int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value > most ? most : value < least ? least : value;
}

// Where a weight's elements lie. The depth is the axis that `anchor` sums over.
typedef struct {
    int tap, depth, column;
} Strides;

Strides weight_strides(const Node *anchor);
void define_strides(Routine *routine, Strides strides);

#endif
