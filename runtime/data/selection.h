// Which of a source's samples a split has: random_split, Subset and --holdout.
#ifndef GRADCC_RUNTIME_DATA_SELECTION_H
#define GRADCC_RUNTIME_DATA_SELECTION_H

#include "runtime/core/error.h"
#include "runtime/core/split.h"

// The caller frees the indices, even after a failure. Null ones stand for all, in order.
typedef struct {
    int32_t *indices;
    int32_t count;
} GcSelection;

// `path` is for messages.
bool gc_select(GcSelection *selection, const GcSplit *split, int32_t count, const char *path,
               GcError *error);
// Moves a share of `kept`, which the seed chooses, to `held`. Both keep their order.
bool gc_hold_out(GcSelection *kept, GcSelection *held, double share, uint64_t seed, GcError *error);

#endif
