// Trains and runs one model inside another program. Written by gradcc.
//
// No function prints or exits, and only create, save and load allocate. Models share nothing, so
// threads may each use their own; one model takes one call at a time.
#ifndef INSTANCE_H_BY_GRADCC
#define INSTANCE_H_BY_GRADCC

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// BEGIN model
// A sample is bytes, as [height][width][channels]; ToTensor and Normalize are part of the model.
typedef uint8_t instance_value;
// A label is a class, from 0.
typedef int32_t instance_label;
enum {
    INSTANCE_SAMPLE_VALUES = 784,
    INSTANCE_OUTPUTS = 10,
    INSTANCE_BATCH = 64,
    INSTANCE_NEEDS_TRAIN_SAMPLES = 0,
};
// END model

// After any but OK, instance_error says more.
typedef enum {
    INSTANCE_OK,
    INSTANCE_BAD_ARGUMENT, // nothing has changed
    INSTANCE_NO_MEMORY,
    INSTANCE_UNSUPPORTED_CPU,
    INSTANCE_PAST_SCHEDULE, // it has no rate for the next step; nothing has changed
    INSTANCE_DIVERGED,      // the loss is not finite; after training, nor may the tensors be
    INSTANCE_FILE_ERROR,
} instance_status;

typedef struct instance_model instance_model;

typedef struct {
    uint64_t seed;         // for initial weights and dropout
    double lr;             // the first group's rate; others, and the schedule, scale with it
    int64_t train_samples; // in an epoch; required if INSTANCE_NEEDS_TRAIN_SAMPLES
    int epochs;            // that a schedule is laid out for
    int threads;           // 0 for as many as help; more than 1 needs a build with OpenMP
} instance_options;

// The model file's.
instance_options instance_defaults(void);

// Null options are the defaults. The weights start as PyTorch's would with that seed.
// If this fails, `*model` serves only to get the error from, and must still be destroyed.
instance_status instance_create(instance_model **model, const instance_options *options);
// Both accept null.
void instance_destroy(instance_model *model);
const char *instance_error(const instance_model *model);

// Means over a call's samples.
typedef struct {
    double loss;
    double accuracy; // a fraction; where there are no classes, the absolute error
    double lr;       // of the last step; 0 in evaluation
} instance_score;

// These take `count` samples, one after another. `score` may be null, and so may `labels` if the
// model is trained on its own input.
//
// Takes a step on each INSTANCE_BATCH of them in turn, and on the rest.
instance_status instance_train(instance_model *model, const instance_value *samples,
                               const instance_label *labels, int64_t count, instance_score *score);
instance_status instance_evaluate(instance_model *model, const instance_value *samples,
                                  const instance_label *labels, int64_t count,
                                  instance_score *score);
// `outputs` receives INSTANCE_OUTPUTS floats for each sample, as `forward` returns them.
instance_status instance_predict(instance_model *model, const instance_value *samples,
                                 int64_t count, float *outputs);
// Moves a schedule on to the next epoch. Only ReduceLROnPlateau looks at `figure`.
instance_status instance_end_epoch(instance_model *model, double figure);

// The state_dict's tensors and the optimizer's ("fc.weight.exp_avg"), in PyTorch's layouts.
typedef struct {
    const char *name;
    const int64_t *shape;
    int64_t elements;
    int rank;
    int in_state_dict;
} instance_tensor;

// Numbered from 0. Past the last, the name is null.
instance_tensor instance_tensor_at(int index);
// `count` must be the tensor's number of elements.
instance_status instance_get(instance_model *model, const char *name, float *values, int64_t count);
instance_status instance_set(instance_model *model, const char *name, const float *values,
                             int64_t count);

// With the options and all the tensors, this is what it takes to go on bit for bit.
typedef struct {
    int64_t batches, epochs; // that are done
    int64_t plateau_figures, plateau_reductions, plateau_bad_epochs, plateau_cooldown;
    double plateau_best;
} instance_progress;

instance_status instance_get_progress(instance_model *model, instance_progress *progress);
instance_status instance_set_progress(instance_model *model, const instance_progress *progress);

// Only in a build with the option FILES: the state_dict, as a safetensors file.
instance_status instance_save(instance_model *model, const char *path);
instance_status instance_load(instance_model *model, const char *path);

#ifdef __cplusplus
}
#endif

#endif
