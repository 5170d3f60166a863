// What the front end finds in a model file: the tensors, how they start, the two graphs, and the
// training recipe. Nothing after it knows Python.
#ifndef GRADCC_IR_PROGRAM_H
#define GRADCC_IR_PROGRAM_H

#include "ir/init.h"
#include "ir/split.h"

typedef enum {
    OPTIMIZER_SGD,
    OPTIMIZER_ADAM,
    OPTIMIZER_ADAMW,
    OPTIMIZER_RMSPROP,
    OPTIMIZER_ADADELTA,
    OPTIMIZER_ADAGRAD,
} OptimizerKind;

// A schedule is no more than `lr` (and for one-cycle, `momentum`) written in terms of SCALAR_STEP
// or SCALAR_EPOCH, which count the steps and epochs that are done. The passes apply
// SCALAR_LR_SCALE.
typedef struct {
    const Scalar *lr;
    const Scalar *momentum; // SGD's and RMSprop's momentum, Adam's first beta; else 0
    double square_decay;    // Adam's second beta, RMSprop's alpha, Adadelta's rho
    double eps, weight_decay, dampening;
    bool nesterov, amsgrad, centered, maximize;
} OptimizerGroup;

// Gradients that add up over several batches. All are null if each batch updates by itself.
typedef struct {
    const Scalar *keeps;        // whether this batch adds to the sum, rather than start one
    const Scalar *updates;      // whether the optimizer steps after this batch
    const Scalar *updates_done; // before this batch
} Accumulation;

// As the runtime's GcPlateau. The rates are written in terms of SCALAR_PLATEAUS.
typedef struct {
    bool present;
    bool watches_training, watches_accuracy;
    bool maximizes, relative_threshold;
    int patience, cooldown;
    double threshold;
} Plateau;

// One line of what `check` and `build` print.
typedef struct {
    const char *topic; // "optimizer"
    const char *text;  // "Adam(lr=0.001)"
    bool is_default;
} RecipeLine;

// As the runtime's GcTask.
typedef enum { TASK_CLASSIFY, TASK_BINARY, TASK_REGRESS, TASK_RECONSTRUCT } Task;

typedef struct {
    Split train, test;
    Task task;
    bool sample_is_float; // a row of a table, rather than bytes
    Shape sample; // of the raw bytes: [H,W,C], or one axis for "any grey image of that size"
    int classes;  // outputs per sample
    bool output_is_probability; // for TASK_BINARY: rather than a logit
    const char *needs_two_rows; // a layer that cannot train on a batch of one sample
    bool loss_is_sum;           // over the batch, rather than its mean

    OptimizerKind optimizer;
    LIST(OptimizerGroup) groups;
    double nominal_lr;            // the rate that --lr stands in for
    const Scalar *step_limit;     // the schedule is undefined past this many steps; null if never
    double max_grad_norm;         // 0 for no clipping
    double max_grad_value;        // likewise
    const Scalar *gradient_scale; // multiplies each batch's gradients; null for 1
    const Scalar *fresh_since;    // the step at which the optimizer was last made anew; null for 0
    Accumulation accumulation;
    Plateau plateau;

    int epochs;
    const char *epochs_fixed_by; // "net.py:12" if that line needed the count at compile time
    uint64_t seed;               // of the first INIT_SEED, else 0

    LIST(RecipeLine) lines;
} Recipe;

// One row of `summary`.
typedef struct {
    const Origin *origin;
    Shape output; // in PyTorch's order
    int64_t parameters;
} Layer;

typedef struct {
    const char *name;       // the model's class
    const char *file_name;  // without its folder
    LIST(Tensor *) tensors; // in state_dict order
    LIST(InitStep) init;
    // Both go from raw samples to RESULT_OUTPUT and RESULT_LOSS. Where only the model was asked
    // for and its output is not [N,classes], they have no loss.
    Graph *train, *evaluate;
    LIST(Layer) layers;
    Recipe recipe;
    LIST(const SourceFile *) sources; // the model file and those it imported
} Program;

#endif
