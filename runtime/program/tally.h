// Loss and accuracy summed over samples, so that a short batch counts for no more than its size.
#ifndef GRADCC_RUNTIME_PROGRAM_TALLY_H
#define GRADCC_RUNTIME_PROGRAM_TALLY_H

#include "runtime/core/model.h"

typedef struct {
    double loss, correct;
    int64_t samples;
} GcTally;

static inline int64_t gc_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t gc_batch_count(int64_t samples, int batch) {
    return (samples + batch - 1) / batch;
}

static inline void gc_tally_add(GcTally *tally, const GcModel *model, const GcBatchResult *result,
                                int64_t rows) {
    tally->loss += result->loss * (model->loss_is_sum ? 1.0 : (double)rows);
    tally->correct += result->correct;
    tally->samples += rows;
}

static inline double gc_mean_loss(const GcTally *tally) {
    return tally->loss / (double)tally->samples;
}

// Whether gc_accuracy is a share of samples, rather than their mean absolute error.
static inline bool gc_has_accuracy(const GcModel *model) {
    return model->task == GC_CLASSIFY || model->task == GC_BINARY;
}

static inline double gc_accuracy(const GcTally *tally) {
    return tally->correct / (double)tally->samples;
}

#endif
