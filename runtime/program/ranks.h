// A run that several processes share. Each takes some rows of every batch, and the step itself sums
// their gradients, so all hold the same weights. Rank 0 leads: it alone judges, prints and writes.
//
// Every rank must make the same calls in the same order. In a lone process they change nothing.
#ifndef GRADCC_RUNTIME_PROGRAM_RANKS_H
#define GRADCC_RUNTIME_PROGRAM_RANKS_H

#include "runtime/program/findings.h"
#include "runtime/program/tally.h"

#include <jansson.h>

static inline int gc_rank_count(const GcModel *model) {
    return model->ranks ? model->ranks->count : 1;
}

static inline bool gc_leads(const GcModel *model) {
    return !model->ranks || model->ranks->rank == 0;
}

typedef struct {
    int64_t first, end;
} GcShare;

// This rank's part of `count` things. The leader's is never empty.
GcShare gc_own_share(const GcModel *model, int64_t count);

// As gc_profiled_step, on this rank's rows of each batch. The results are those of whole batches.
bool gc_step_together(const GcContext *context, const GcModel *model, const GcSamples *samples,
                      GcBatchResult *results, GcError *error);

// Leaves the largest of each on every rank.
void gc_ranks_take_largest(const GcModel *model, double *values, int count);
// Replaces the others' `object` with a copy of the leader's. It is null if memory ran out.
void gc_ranks_copy_json(const GcModel *model, json_t **object);
// Replaces the others' state with the leader's: all of it, or the buffers, such as BatchNorm's
// statistics, which each rank updates from its own rows.
void gc_ranks_copy_state(const GcModel *model, char *state, bool only_buffers);
// Adds up the parts of an evaluation.
void gc_ranks_merge_scores(const GcModel *model, GcTally *tally, GcFindings *findings);

#endif
