// Optimizers and their schedules.
#ifndef GRADCC_FRONTEND_TORCH_OPTIM_H
#define GRADCC_FRONTEND_TORCH_OPTIM_H

#include "frontend/torch/torch.h"

// Sets the recipe's optimizer and groups, and the group of each of the model's tensors.
void optimizer_read(Python *py, Value optimizer, Recipe *recipe);
// One group's settings: "Adam(lr=0.001)".
const char *optimizer_text(Python *py, Value optimizer, int group);
// "StepLR(step_size=2)", from what the constructor was given.
const char *torch_object_text(Python *py, Value object);
void torch_install_optimizers(Python *py);

bool scheduler_is_per_step(Value scheduler);
// Writes the groups' rates in terms of `clock`. Returns where the schedule ends, or null.
const Scalar *scheduler_apply(Python *py, Value scheduler, const Scalar *clock, Recipe *recipe);
void torch_install_schedulers(Python *py);

#endif
