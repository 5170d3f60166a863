// Data sets, their transforms and their loaders.
#ifndef GRADCC_FRONTEND_TORCH_DATA_H
#define GRADCC_FRONTEND_TORCH_DATA_H

#include "frontend/torch/torch.h"

typedef struct {
    Split split;
    Value dataset;            // None where only --data names the data
    ValueList normalizations; // what follows ToTensor
} Feed;

Feed loader_feed(Python *py, Value loader);
// Its data set's `train` argument.
bool loader_is_training(Python *py, Value loader);
// Refuses a run-time value that counts the samples of another data set than the feed's.
void feed_check_counts(Python *py, const Feed *feed, const Scalar *scalar);
const Scalar *feed_batches(Python *py, const Feed *feed);
// The raw samples' shape, and their shape for the model. `input` is --input.
void feed_shapes(Python *py, const Feed *feed, Shape input, Shape *raw, Shape *shaped);
// Builds the model's input in the graph being traced.
Value feed_input(Python *py, const Feed *feed, Shape raw, Shape shaped);
const char *feed_text(Python *py, const Feed *feed);
void torch_install_data(Python *py);

#endif
