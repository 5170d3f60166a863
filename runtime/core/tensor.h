// Copies a tensor between the order that files use and the order in which the state stores it.
// Callers work a piece at a time, so that no tensor is ever held twice.
#ifndef GRADCC_RUNTIME_CORE_TENSOR_H
#define GRADCC_RUNTIME_CORE_TENSOR_H

#include "runtime/core/model.h"

enum { GC_PIECE = 4096 }; // floats in a buffer on the stack

// The length of the piece that starts at `first`, of `total` values.
static inline int64_t gc_piece_length(int64_t first, int64_t total) {
    return total - first < GC_PIECE ? total - first : GC_PIECE;
}

int64_t gc_tensor_elements(const GcTensor *tensor);

// Elements `first` to `first + count`, numbered row-major.
void gc_tensor_get(const GcTensor *tensor, const char *state, int64_t first, int64_t count,
                   float *values);
void gc_tensor_set(const GcTensor *tensor, char *state, int64_t first, int64_t count,
                   const float *values);

// The first tensor that holds an infinity or a NaN, or null.
const GcTensor *gc_find_non_finite(const GcModel *model, const char *state);

#endif
