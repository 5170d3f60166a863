// Scores a model on the test split: after each epoch, and as the `eval` command.
#ifndef GRADCC_RUNTIME_PROGRAM_EVALUATE_H
#define GRADCC_RUNTIME_PROGRAM_EVALUATE_H

#include "runtime/io/dataset.h"
#include "runtime/program/findings.h"
#include "runtime/program/options.h"
#include "runtime/program/tally.h"

// Scores the first `length` samples. Their outputs go to `outputs` as floats, unless it is null.
bool gc_evaluate(const GcModel *model, const GcContext *context, const GcDataset *dataset,
                 int64_t length, FILE *outputs, GcTally *tally, GcError *error);

// Hears the outputs of each call to the model, about ten times a second. False stops the scoring.
typedef struct {
    bool (*hear)(void *listener, int64_t first, const GcSamples *samples, const float *outputs);
    void *listener;
} GcWatcher;

// Scores places `first` to `end` of a pass; `first` starts a batch. `watcher` may be null.
bool gc_score(const GcModel *model, const GcContext *context, GcDataset *dataset, int64_t first,
              int64_t end, const GcWatcher *watcher, GcTally *tally, GcError *error);

bool gc_eval_command(const GcModel *model, const GcOptions *options, GcError *error);

#endif
