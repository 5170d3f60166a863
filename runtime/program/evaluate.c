#include "runtime/program/evaluate.h"

#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/io/weights.h"
#include "runtime/program/gpu.h"
#include "runtime/program/threads.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { SAMPLES_PER_CALL = 4096 }; // bounds the memory for outputs
static const double SECONDS_PER_CALL = 0.1;

bool gc_evaluate(const GcModel *model, const GcContext *context, const GcDataset *dataset,
                 int64_t length, FILE *outputs, GcTally *tally, GcError *error) {
    int batch = model->evaluate_batch;
    int64_t per_call = gc_min(gc_batch_count(SAMPLES_PER_CALL, batch) * batch, length);
    size_t row_bytes = (size_t)model->classes * sizeof(float);
    GcBatchResult *results = calloc((size_t)gc_batch_count(per_call, batch), sizeof *results);
    float *values = gc_block_allocate((size_t)per_call * row_bytes);
    bool ok = (results && values) || GC_FAIL(error, "out of memory for the evaluation's outputs");

    *tally = (GcTally){0};
    for (int64_t first = 0; ok && first < length; first += per_call) {
        GcSamples samples = gc_dataset_slice(dataset, first, gc_min(per_call, length - first));
        ok = gc_context_evaluate(context, model, &samples, results, values, error);
        for (int64_t i = 0; ok && i * batch < samples.count; i++)
            gc_tally_add(tally, model, &results[i], gc_min(batch, samples.count - i * batch));
        if (ok && outputs)
            fwrite(values, row_bytes, (size_t)samples.count, outputs);
    }
    gc_block_free(values, (size_t)per_call * row_bytes);
    free(results);
    return ok;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

bool gc_score(const GcModel *model, const GcContext *context, GcDataset *dataset,
              const GcScoring *scoring, GcTally *tally, GcError *error) {
    int batch = model->evaluate_batch;
    int64_t most_batches = gc_batch_count(gc_min(SAMPLES_PER_CALL, dataset->length), batch);
    size_t bytes = (size_t)(most_batches * batch) * (size_t)model->classes * sizeof(float);
    GcBatchResult *results = calloc((size_t)most_batches, sizeof *results);
    float *outputs = gc_block_allocate(bytes);
    GcFindings *findings = scoring->findings;
    bool ok = (results && outputs && (!findings || gc_findings_reset(findings, model))) ||
              GC_FAIL(error, "out of memory for the evaluation's outputs");

    *tally = (GcTally){0};
    int64_t first = scoring->first, end = scoring->end;
    gc_dataset_start(dataset, context->seed, 0);
    for (int64_t batches = 1; ok && first < end;) {
        double began = now();
        GcSamples samples;
        ok = gc_dataset_take(dataset, first, gc_min(batches * batch, end - first), &samples,
                             error) &&
             gc_context_evaluate(context, model, &samples, results, outputs, error);
        for (int64_t i = 0; ok && i * batch < samples.count; i++)
            gc_tally_add(tally, model, &results[i], gc_min(batch, samples.count - i * batch));
        for (int64_t i = 0; ok && findings && i < samples.count; i++)
            gc_findings_add(findings, model, dataset->order[first + i],
                            samples.labels[samples.indices[i]], outputs + i * model->classes);
        if (ok && scoring->outputs)
            fwrite(outputs, (size_t)model->classes * sizeof(float), (size_t)samples.count,
                   scoring->outputs);
        if (!ok || (scoring->go_on && !scoring->go_on(scoring->listener, tally->samples)))
            break;
        first += samples.count;
        double fitting = (double)batches * SECONDS_PER_CALL / fmax(now() - began, 1e-9);
        batches = (int64_t)fmin(fmax(fitting, 1), (double)most_batches);
    }
    gc_block_free(outputs, bytes);
    free(results);
    return ok;
}

static bool evaluate_to_file(const GcModel *model, const GcContext *context,
                             const GcDataset *dataset, int64_t length, const char *path,
                             GcTally *tally, GcError *error) {
    GcSafetensorsWriter writer = {0};
    const int64_t shape[] = {length, model->classes};
    gc_safetensors_declare(&writer, "labels", "I64", 1, shape);
    gc_safetensors_declare(&writer, "outputs", "F32", 2, shape);
    if (!gc_safetensors_create(&writer, path, NULL, error))
        return false;
    for (int64_t i = 0; i < length; i++)
        fwrite(&(int64_t){dataset->labels[i]}, sizeof(int64_t), 1, writer.output.file);
    if (gc_evaluate(model, context, dataset, length, writer.output.file, tally, error))
        return gc_replacement_commit(&writer.output, error);
    gc_replacement_abandon(&writer.output);
    return false;
}

static bool score(const GcModel *model, const GcOptions *options, GcContext *context,
                  GcDataset *dataset, GcError *error) {
    if (!options->weights)
        gc_initialize(model, context);
    else if (!gc_weights_load(options->weights, model, context->state, error))
        return false;

    GcDataFiles files;
    int64_t length;
    if (gc_locate_split(&model->test, options->data, &files, error) != GC_FOUND ||
        !gc_dataset_load(dataset, &files, model, error) ||
        !gc_dataset_pass_length(dataset, &model->test, model->evaluate_batch, &length, error))
        return false;

    if (model->accelerator) {
        GcReport report = gc_report_create(options->json);
        gc_use_tuned_tiles(model, context, &report);
        if (!gc_hold_data(model, context, dataset, "test", &report, error) ||
            !gc_context_put_state(context, model, error))
            return false;
    }

    GcTally tally;
    if (options->save_outputs ? !evaluate_to_file(model, context, dataset, length,
                                                  options->save_outputs, &tally, error)
                              : !gc_evaluate(model, context, dataset, length, NULL, &tally, error))
        return false;
    if (!isfinite(tally.loss))
        return GC_FAIL(error, "the test loss is not finite");
    return gc_report_score(model, &tally, options->json, error);
}

bool gc_eval_command(const GcModel *model, const GcOptions *options, GcError *error) {
    if (!model->test.present)
        return GC_FAIL(error, "the model file has no test_loader, so there is nothing to evaluate");
    int threads = options->threads.given ? (int)options->threads.count : gc_default_threads(model);
    uint64_t seed = options->seed.given ? options->seed.seed : model->seed;
    GcContext context;
    GcDataset dataset = {0};
    bool ok = gc_context_create(&context, model, threads, seed, error) &&
              score(model, options, &context, &dataset, error) &&
              gc_context_close_device(&context, model, error);
    gc_dataset_free(&dataset);
    gc_context_destroy(&context, model);
    return ok;
}
