// Loaders, and what they feed a model.
#ifndef GRADCC_FRONTEND_TORCH_DATA_H
#define GRADCC_FRONTEND_TORCH_DATA_H

#include "frontend/torch/transforms.h"

typedef struct {
    Split split;
    Value dataset; // None where only --data names the data
    Pipeline pipeline;
} Feed;

// Whose len() is a number, from the files at hand, rather than a run-time value.
typedef enum { COUNTS_NONE, COUNTS_TRAINING, COUNTS_ALL } Counting;

// --data, which may be null, and --table. Call it after torch_install.
void data_set_options(Python *py, const char *path, bool table, Counting counting);
// Whether both take the same samples, so that one is no test of the other.
bool loaders_share_data(Python *py, Value a, Value b);

Feed loader_feed(Python *py, Value loader);
// For a file with no loader.
Feed default_feed(Python *py, bool training, Shape input);
// By its data set's `train` or `split`, its folder's name, or its place in a random_split.
bool loader_is_training(Python *py, Value loader);
// Refuses a run-time value that counts the samples of another data set than the feed's.
void feed_check_counts(Python *py, const Feed *feed, const Scalar *scalar);
const Scalar *feed_batches(Python *py, const Feed *feed);
// The raw samples' shape, and their shape for the model. `input` is --input.
void feed_shapes(Python *py, const Feed *feed, Shape input, Shape *raw, Shape *shaped);
// Builds the model's input in the graph being traced.
Value feed_input(Python *py, const Feed *feed, Shape raw, Shape shaped);
const char *feed_text(Python *py, const Feed *feed);
// Once both graphs are traced: gives the recipe its splits.
void feeds_finish(Python *py, const Feed *train, const Feed *test, Recipe *recipe);
void torch_install_data(Python *py);

#endif
