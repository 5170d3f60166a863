// The memory that a model runs in, and running it there: on the CPU or on its accelerator.
#ifndef GRADCC_RUNTIME_CORE_CONTEXT_H
#define GRADCC_RUNTIME_CORE_CONTEXT_H

#include "runtime/core/accelerator.h"

// Zeroed and aligned to 64 bytes, on huge pages if it is large; null if there is no room.
void *gc_block_allocate(size_t bytes);
// Takes the size that was asked for. The block may be null.
void gc_block_free(void *block, size_t bytes);

// The state is all zeros, and the clock stands at the start of the model's own recipe.
bool gc_context_create(GcContext *context, const GcModel *model, int threads, uint64_t seed,
                       GcError *error);
// For a caller that wants to know whether the device was let go cleanly. Destroy the context after.
bool gc_context_close_device(GcContext *context, const GcModel *model, GcError *error);
// Also accepts a zeroed context, and one whose creation failed.
void gc_context_destroy(GcContext *context, const GcModel *model);

// Put the state after writing it, and get it before reading it. On the CPU they do nothing.
bool gc_context_put_state(const GcContext *context, const GcModel *model, GcError *error);
bool gc_context_get_state(const GcContext *context, const GcModel *model, GcError *error);

// As GcModel's `step` and `evaluate`.
bool gc_context_step(const GcContext *context, const GcModel *model, const GcSamples *samples,
                     GcBatchResult *results, GcError *error);
bool gc_context_evaluate(const GcContext *context, const GcModel *model, const GcSamples *samples,
                         GcBatchResult *results, float *outputs, GcError *error);

#endif
