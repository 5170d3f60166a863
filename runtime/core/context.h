// The memory that a model runs in.
#ifndef GRADCC_RUNTIME_CORE_CONTEXT_H
#define GRADCC_RUNTIME_CORE_CONTEXT_H

#include "runtime/core/error.h"
#include "runtime/core/model.h"

// Zeroed and aligned to 64 bytes, on huge pages if it is large; null if there is no room.
void *gc_block_allocate(size_t bytes);
// Takes the size that was asked for. The block may be null.
void gc_block_free(void *block, size_t bytes);

// The state is all zeros, and the clock stands at the start of the model's own recipe.
bool gc_context_create(GcContext *context, const GcModel *model, int threads, uint64_t seed,
                       GcError *error);
// Also accepts a zeroed context, and one whose creation failed.
void gc_context_destroy(GcContext *context, const GcModel *model);

#endif
