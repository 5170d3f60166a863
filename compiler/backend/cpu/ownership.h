// What follows from each worker keeping its share of a first layer's weight through a step.
#ifndef GRADCC_BACKEND_CPU_OWNERSHIP_H
#define GRADCC_BACKEND_CPU_OWNERSHIP_H

#include "backend/cpu/algorithms.h"

// A weight, or its optimizer's state, of which no worker touches another's share.
typedef struct {
    const Tensor *tensor;
    Shape shape;
    int unit;           // of its columns, as they are shared out
    const Buffer *copy; // each worker's own
} OwnedTensor;

typedef struct {
    LIST(OwnedTensor) tensors;
    // The step starts with a layer whose features are shared, and a chain. The barrier within that
    // layer then does for those before and after it.
    bool saves_barriers;
} Ownership;

// Call it before the memory is planned.
Ownership find_ownership(Plan *plan, const Lowering *lowerings);

#endif
