// Which values are likely to be mostly one number, judging by the ops that made them.
#ifndef GRADCC_PASSES_SPARSITY_H
#define GRADCC_PASSES_SPARSITY_H

#include "ir/graph.h"

typedef enum {
    SPARSITY_NONE,
    SPARSITY_LIKELY,     // zeros that a ReLU, its gradient or dropout left
    SPARSITY_BY_DATA,    // zeros, if the raw samples have them
    SPARSITY_BACKGROUND, // some other number, if the raw samples have zeros
} Sparsity;

Sparsity sparsity_of(const Node *node);

// Whether it is the raw samples, scaled and shifted by scalars.
bool is_scaled_samples(const Node *node);

// Whether each element has a share of a sum over the batch, as after a BatchNorm's gradient.
bool has_no_zeros(const Node *node);

#endif
