// Training across ranks. Each runs the same step on its own rows of the batch, and sums over the
// batch become sums over the ranks too: OP_SEND puts a rank's part in memory of its own, the
// runtime adds the parts up in place between two kernels, and OP_RECEIVE reads the total.
//
// All of these do nothing unless the context is `across_ranks`.
#ifndef GRADCC_PASSES_EXCHANGE_H
#define GRADCC_PASSES_EXCHANGE_H

#include "passes/plan.h"

// Before differentiation: makes the loss and the accuracy those of the whole batch. BatchNorm keeps
// to the rank's own rows. It fails on anything else that passes gradients between samples.
Graph *total_over_ranks(const PassContext *context, Graph *graph);
// After it: each OP_GRADIENT takes the sum of the ranks' gradients.
Graph *exchange_gradients(const PassContext *context, Graph *graph);

// Values that are sent together: adjacent in the workspace, and so one message.
struct Bucket {
    Buffer *buffer;
    LIST(Buffer *) parts;
    int after, before; // the kernel that completes it, and the first that needs its totals
};

// Once stages are formed: leaves to the end of the step whatever can wait, so that the backward
// pass goes on while its gradients travel.
void postpone_receives(Plan *plan);
// Once values have buffers: replaces those of sent values with buckets.
void gather_buckets(Plan *plan);
// Once the buckets have their places: gives their parts theirs.
void settle_buckets(const Plan *plan);

#endif
