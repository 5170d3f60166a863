// Scores a model on the test split: after each epoch, and as the `eval` command.
#ifndef GRADCC_RUNTIME_PROGRAM_EVALUATE_H
#define GRADCC_RUNTIME_PROGRAM_EVALUATE_H

#include "runtime/core/context.h"
#include "runtime/data/dataset.h"
#include "runtime/program/findings.h"
#include "runtime/program/options.h"
#include "runtime/program/tally.h"

#include <jansson.h>

typedef struct {
    int64_t first, end;   // places in the pass; `first` starts a batch
    GcFindings *findings; // may be null, as may the rest
    // Told each sample's outputs. False fails the scoring; the listener has then set the error.
    bool (*hear)(void *listener, int32_t index, const float *outputs);
    // Asked about ten times a second. False ends the scoring early, which is no failure.
    bool (*go_on)(void *listener, int64_t samples_done);
    void *listener;
} GcScoring;

bool gc_score(const GcModel *model, GcContext *context, GcDataset *dataset,
              const GcScoring *scoring, GcTally *tally, GcError *error);

// A model that is ready to score: with --weights, or else its initial ones.
typedef struct {
    GcContext context;
    json_t *metadata; // of the weights; may be null
} GcScorer;

// Close it even if this fails.
bool gc_scorer_open(GcScorer *scorer, const GcModel *model, const GcOptions *options,
                    GcError *error);
void gc_scorer_close(GcScorer *scorer, const GcModel *model);

bool gc_eval_command(const GcModel *model, const GcOptions *options, GcError *error);

#endif
