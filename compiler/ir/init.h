// How the stored tensors get their first values.
#ifndef GRADCC_IR_INIT_H
#define GRADCC_IR_INIT_H

#include "ir/graph.h"

typedef enum {
    INIT_SEED,     // restart the generator from `seed`
    INIT_CONSTANT, // a
    INIT_UNIFORM,  // from a to b
    INIT_NORMAL,   // mean a, deviation b
} InitKind;

// Replayed in order with PyTorch's generator.
typedef struct {
    InitKind kind;
    Tensor *tensor; // null if the values go to a tensor outside the model: they are still drawn
    int64_t count;
    double a, b;
    uint64_t seed;
} InitStep;

#endif
