// Weights from files and from other tensors: torch.load and its kin, state_dicts, and copies.
#ifndef GRADCC_FRONTEND_TORCH_WEIGHTS_H
#define GRADCC_FRONTEND_TORCH_WEIGHTS_H

#include "frontend/torch/torch.h"
#include "frontend/weights_options.h"

// Call it after torch_install.
void torch_install_weights(Python *py, const WeightsOptions *options);

// Makes `target` start with the values that `source` now has. Both are whole stored tensors with
// as many elements.
void torch_copy_values(Python *py, Tensor *target, const Tensor *source);

// The values that a tensor now has, if they are just as a file holds them; else null.
const float *weights_values(Python *py, const Tensor *tensor);

// The transform of the pretrained weights that the file has loaded, or None.
Value weights_transform(Python *py);

// Once the program has its tensors and initialisation: marks a replaced head. Returns where the
// weights come from, for the recipe; null if the file loads none.
const char *weights_finish(Python *py, Value model, Program *program);

#endif
