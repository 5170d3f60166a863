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

typedef struct {
    int64_t first, end;   // places in the pass; `first` starts a batch
    GcFindings *findings; // may be null, as may the rest
    FILE *outputs;        // receives them as floats
    // Asked about ten times a second. False ends the scoring early, which is no failure.
    bool (*go_on)(void *listener, int64_t samples_done);
    void *listener;
} GcScoring;

bool gc_score(const GcModel *model, const GcContext *context, GcDataset *dataset,
              const GcScoring *scoring, GcTally *tally, GcError *error);

bool gc_eval_command(const GcModel *model, const GcOptions *options, GcError *error);

#endif
