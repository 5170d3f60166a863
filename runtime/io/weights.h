// A model's tensors in a weights file, under PyTorch's names and in its layouts.
#ifndef GRADCC_RUNTIME_IO_WEIGHTS_H
#define GRADCC_RUNTIME_IO_WEIGHTS_H

#include "runtime/io/safetensors.h"

// The metadata key that marks a checkpoint and holds its format version.
#define GC_CHECKPOINT_KEY "gradcc_checkpoint"

typedef enum {
    GC_STATE_DICT,  // parameters and buffers
    GC_WHOLE_STATE, // and the optimizer's state
} GcScope;

// Replaces the file atomically. `metadata` may be null.
bool gc_weights_save(const char *path, const GcModel *model, const char *state, GcScope scope,
                     json_t *metadata, GcError *error);

// The file must hold just the tensors in scope, with their shapes; the error lists those that
// differ. One name of a tied tensor is enough, and a checkpoint can serve as a state_dict.
bool gc_weights_read(const GcSafetensors *reader, const GcModel *model, char *state, GcScope scope,
                     GcError *error);

// Gives a zeroed state its first values: the model's own, or those in the file at `path` unless
// that is null. If it `will_train`, a replaced head that the file does not fit starts fresh.
bool gc_weights_start(const char *path, const GcModel *model, GcContext *context, bool will_train,
                      GcError *error);

// Reads a state_dict from a safetensors or torch.save file.
bool gc_weights_load(const char *path, const GcModel *model, char *state, GcError *error);

#endif
