// How the stored tensors get their first values.
#ifndef GRADCC_IR_INIT_H
#define GRADCC_IR_INIT_H

#include "ir/graph.h"

// As the runtime's GcInitKind.
typedef enum {
    INIT_SEED,         // restart the generator from `seed`
    INIT_REWIND,       // take it back to before the last draw, so that a copy can draw the same
    INIT_CONSTANT,     // a
    INIT_UNIFORM,      // from a to b
    INIT_NORMAL,       // mean a, deviation b
    INIT_TRUNC_NORMAL, // likewise, between `low` and `high`
    INIT_ORTHOGONAL,   // gain a, with `rows` rows
    INIT_AFFINE,       // the present values times a, plus b
    INIT_VALUES,       // `values`
    INIT_LOAD,         // from `source`
    INIT_NEW_HEAD,     // writes nothing: it marks a tensor that --weights need not have
} InitKind;

// A tensor in a weights file.
typedef struct {
    const char *path;
    const struct GcView *view; // null if the file is not at hand
    // Once the driver has packed the values: the file that holds them, and the floats before them.
    const char *pack;
    int64_t position;
} InitSource;

// Replayed in order with PyTorch's generator.
typedef struct {
    InitKind kind;
    Tensor *tensor; // null if the values go to a tensor outside the model: they are still drawn
    int64_t count;
    double a, b;
    uint64_t seed;
    double low, high;
    int64_t rows;
    int64_t norms; // if not 0, a draw is cut into so many rows, and the tensor gets their norms
    const float *values; // in PyTorch's order
    InitSource *source;
} InitStep;

static inline bool init_draws(InitKind kind) {
    return kind >= INIT_UNIFORM && kind <= INIT_ORTHOGONAL;
}

#endif
