// PyTorch's ReduceLROnPlateau, up to its decision. The rates are written in terms of `reductions`.
#ifndef GRADCC_RUNTIME_CORE_PLATEAU_H
#define GRADCC_RUNTIME_CORE_PLATEAU_H

#include "runtime/core/model.h"

// Starts zeroed.
typedef struct {
    int64_t figures, reductions; // so far
    int64_t bad_epochs, cooldown_left;
    double best;
} GcPlateauState;

void gc_plateau_watch(const GcPlateau *rule, GcPlateauState *state, double figure);

#endif
