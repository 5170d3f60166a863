#include "runtime/program/ranks.h"

#include "runtime/core/tensor.h"
#include "runtime/program/profiler.h"

#include <stdlib.h>
#include <string.h>

GcShare gc_own_share(const GcModel *model, int64_t count) {
    int rank = model->ranks ? model->ranks->rank : 0, ranks = gc_rank_count(model);
    return (GcShare){gc_batch_count(count * rank, ranks),
                     gc_batch_count(count * (rank + 1), ranks)};
}

bool gc_step_together(const GcContext *context, const GcModel *model, const GcSamples *samples,
                      GcBatchResult *results, GcError *error) {
    if (!model->ranks)
        return gc_profiled_step(context, model, samples, results, error);
    GcContext own = *context;
    for (int64_t first = 0; first < samples->count; first += model->train_batch) {
        int64_t all_rows = gc_min(model->train_batch, samples->count - first);
        GcShare share = gc_own_share(model, all_rows);
        bool has_rows = share.first < share.end;
        GcSamples rows = *samples;
        rows.indices += first + (has_rows ? share.first : 0);
        rows.count = has_rows ? share.end - share.first : 1;
        own.clock.first_row = (double)(has_rows ? share.first : all_rows);
        own.clock.all_rows = (double)all_rows;
        if (!gc_profiled_step(&own, model, &rows, results++, error))
            return false;
        own.clock.step++;
    }
    return true;
}

void gc_ranks_take_largest(const GcModel *model, double *values, int count) {
    if (model->ranks)
        model->ranks->reduce(values, count, GC_LARGEST_REALS);
}

void gc_ranks_copy_json(const GcModel *model, json_t **object) {
    if (!model->ranks)
        return;
    size_t size = gc_leads(model) ? json_dumpb(*object, NULL, 0, JSON_COMPACT) : 0;
    model->ranks->broadcast(&size, sizeof size, 0);
    char *text = size ? malloc(size) : NULL;
    if (text && gc_leads(model))
        json_dumpb(*object, text, size, JSON_COMPACT);
    if (text)
        model->ranks->broadcast(text, size, 0);
    json_decref(*object);
    *object = text ? json_loadb(text, size, 0, NULL) : NULL;
    free(text);
}

void gc_ranks_copy_state(const GcModel *model, char *state, bool only_buffers) {
    if (model->ranks && !only_buffers)
        model->ranks->broadcast(state, model->state_bytes, 0);
    for (int t = 0; model->ranks && only_buffers && t < model->tensor_count; t++) {
        const GcTensor *tensor = &model->tensors[t];
        if (tensor->role == GC_BUFFER)
            model->ranks->broadcast(state + tensor->offset,
                                    (size_t)gc_tensor_elements(tensor) * sizeof(float), 0);
    }
}

void gc_ranks_merge_scores(const GcModel *model, GcTally *tally, GcFindings *findings) {
    const GcRanks *ranks = model->ranks;
    if (!ranks)
        return;
    double sums[] = {tally->loss, tally->correct, (double)tally->samples};
    ranks->reduce(sums, 3, GC_SUM_REALS);
    *tally = (GcTally){sums[0], sums[1], (int64_t)sums[2]};
    if (findings->confusion)
        ranks->reduce(findings->confusion, findings->classes * findings->classes, GC_SUM_COUNTS);
    for (int from = 1; from < ranks->count; from++) {
        GcFindings theirs = *findings;
        ranks->broadcast(&theirs, sizeof theirs, from);
        for (int i = 0; gc_leads(model) && i < theirs.mistakes; i++)
            gc_findings_rank(findings, theirs.worst[i]);
    }
}
