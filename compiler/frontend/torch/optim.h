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
// load_state_dict, which is refused.
Value native_resume(Python *py, const Call *call);
void torch_install_optimizers(Python *py);

bool scheduler_is_per_step(Value scheduler);
bool scheduler_is_plateau(Value scheduler);
// Whether a SequentialLR holds it.
bool scheduler_is_part(Value scheduler);
// A group's rate when the scheduler was made.
Value scheduler_first_rate(Python *py, Value scheduler, int group);
// Refuses rates that the file has set since the scheduler last did.
void scheduler_require_own_rates(Python *py, Value scheduler);
// For its step(): from here on, the file cannot know the rates.
void scheduler_take_rates(Python *py, Value scheduler);
// Writes the groups' rates in terms of `clock`. Returns where the schedule ends, or null.
const Scalar *scheduler_apply(Python *py, Value scheduler, const Scalar *clock, Recipe *recipe);
void torch_install_schedulers(Python *py);

#endif
