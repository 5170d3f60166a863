// What weights_files.c and state_dict.c share.
#ifndef GRADCC_FRONTEND_TORCH_WEIGHTS_STATE_H
#define GRADCC_FRONTEND_TORCH_WEIGHTS_STATE_H

#include "frontend/torch/weights.h"

typedef struct {
    const char *path;  // null if it is not at hand
    const char *label; // as the user named it
} WeightsOrigin;

typedef struct WeightsState {
    WeightsOptions options;
    const char *replaced; // the download that --pretrained stood in for
    LIST(WeightsOrigin) origins;
    Value make_transform; // of the pretrained weights
} WeightsState;

// The reason of an unknown that stands for weights which are not downloaded, or came from them.
extern const char WEIGHTS_ABSENT[];

// The flat state_dict of published weights, or of those that stand in for them.
Value weights_published(Python *py, const char *address);
// The file that a tensor's values come from, as the user named it; null if none does.
const char *weights_label(Python *py, const Tensor *tensor);
void weights_record_load(Python *py, Tensor *tensor, InitSource source);
// The index of the last initializer that replaced all the tensor's values, or -1.
int weights_last_fill(Python *py, const Tensor *tensor);

void torch_install_state_dicts(Python *py);

#endif
