// Finds a model's tensors in a file: the whole file, a part of a checkpoint, or a saved module.
#ifndef GRADCC_RUNTIME_IO_STATE_DICT_H
#define GRADCC_RUNTIME_IO_STATE_DICT_H

#include "runtime/io/tensor_file.h"

typedef struct {
    json_t *indices; // into `views`, by key
    const GcView **views;
    bool unwraps; // keys are unwrapped names, unless two would then be the same
} GcStateDict;

// Free the result even if this fails.
bool gc_state_dict_find(const GcTensorFile *file, GcStateDict *found, GcError *error);
void gc_state_dict_free(GcStateDict *dict);

GcPath gc_state_dict_key(const GcStateDict *dict, const char *name);
// Null if there is no such tensor.
const GcView *gc_state_dict_get(const GcStateDict *dict, const char *name);

// Without the parts that DataParallel and torch.compile add: "module." and "_orig_mod.".
GcPath gc_unwrapped_name(const char *name);

#endif
