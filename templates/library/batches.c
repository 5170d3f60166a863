// Runs the model on the caller's samples, where they lie.
#include "handle.h"
#include "runtime/program/tally.h"

#include <inttypes.h>
#include <math.h>

static bool check_labels(instance_model *model, const instance_label *labels, int64_t count) {
    if (gc_model.task == GC_RECONSTRUCT)
        return true;
    if (!labels)
        return GC_FAIL(&model->error, "the model needs labels");
    int classes = gc_model.task == GC_BINARY ? 2 : gc_model.classes;
    for (int64_t i = 0; i < count; i++) {
        double label = labels[i];
        if (!isfinite(label))
            return GC_FAIL(&model->error, "the label of sample %" PRId64 " is not finite", i);
        if (gc_has_accuracy(&gc_model) && (label < 0 || label >= classes))
            return GC_FAIL(&model->error,
                           "sample %" PRId64 " has the label %.0f, but there are %d classes", i,
                           label, classes);
    }
    return true;
}

static GcSamples batch_at(const instance_model *model, const instance_value *samples,
                          const instance_label *labels, int64_t first, int64_t rows) {
    return (GcSamples){.samples = (const uint8_t *)(samples + first * INSTANCE_SAMPLE_VALUES),
                       .labels = labels ? (const int32_t *)(labels + first) : model->no_labels,
                       .indices = model->indices,
                       .count = rows};
}

static instance_status run(instance_model *model, const instance_value *samples,
                           const instance_label *labels, int64_t count, bool trains,
                           instance_score *score) {
    GcContext *context = &model->context;
    int batch = trains ? gc_model.train_batch : gc_model.evaluate_batch;
    GcTally tally = {0};
    GcBatchResult result = {0};
    context->clock.plateaus = (double)model->plateau.reductions;
    for (int64_t first = 0; first < count; first += batch) {
        GcSamples rows = batch_at(model, samples, labels, first, gc_min(batch, count - first));
        if (trains)
            gc_model.step(context, &rows, &result);
        else
            gc_model.evaluate(context, &rows, &result, model->outputs);
        context->packed_by = trains ? GC_STEP : GC_EVALUATE;
        context->clock.step += trains;
        if (!isfinite(result.loss))
            return FAIL(model, INSTANCE_DIVERGED, "the loss is not finite after %.0f batches",
                        context->clock.step);
        gc_tally_add(&tally, &gc_model, &result, rows.count);
    }
    if (score)
        *score =
            (instance_score){gc_mean_loss(&tally), gc_accuracy(&tally), trains ? result.lr : 0};
    return INSTANCE_OK;
}

instance_status instance_train(instance_model *model, const instance_value *samples,
                               const instance_label *labels, int64_t count, instance_score *score) {
    if (!REQUIRE(model, samples && count > 0) || !check_labels(model, labels, count))
        return INSTANCE_BAD_ARGUMENT;
    const GcClock *clock = &model->context.clock;
    if (INSTANCE_NEEDS_TRAIN_SAMPLES && clock->train_samples == 0)
        return FAIL(model, INSTANCE_BAD_ARGUMENT,
                    "the recipe is written in terms of the data's size; create the model with "
                    "train_samples in its options");
    if (gc_model.needs_two_rows && (count - 1) % INSTANCE_BATCH == 0)
        return FAIL(model, INSTANCE_BAD_ARGUMENT, "%s can't train on a batch of one sample",
                    gc_model.needs_two_rows);
    double limit = gc_model.step_limit(clock);
    if (clock->step + (double)gc_batch_count(count, INSTANCE_BATCH) > limit)
        return FAIL(model, INSTANCE_PAST_SCHEDULE, "the schedule ends after %.0f batches", limit);
    return run(model, samples, labels, count, true, score);
}

instance_status instance_evaluate(instance_model *model, const instance_value *samples,
                                  const instance_label *labels, int64_t count,
                                  instance_score *score) {
    if (!REQUIRE(model, samples && count > 0) || !check_labels(model, labels, count))
        return INSTANCE_BAD_ARGUMENT;
    return run(model, samples, labels, count, false, score);
}

instance_status instance_predict(instance_model *model, const instance_value *samples,
                                 int64_t count, float *outputs) {
    if (!REQUIRE(model, samples && outputs && count >= 0))
        return INSTANCE_BAD_ARGUMENT;
    int batch = gc_model.evaluate_batch;
    for (int64_t first = 0; first < count; first += batch) {
        GcSamples rows = batch_at(model, samples, NULL, first, gc_min(batch, count - first));
        GcBatchResult unused;
        gc_model.evaluate(&model->context, &rows, &unused, outputs + first * INSTANCE_OUTPUTS);
        model->context.packed_by = GC_EVALUATE;
    }
    return INSTANCE_OK;
}

instance_status instance_end_epoch(instance_model *model, double figure) {
    if (!REQUIRE(model, !gc_model.plateau.present || isfinite(figure)))
        return INSTANCE_BAD_ARGUMENT;
    model->context.clock.epoch++;
    if (gc_model.plateau.present)
        gc_plateau_watch(&gc_model.plateau, &model->plateau, figure);
    return INSTANCE_OK;
}
