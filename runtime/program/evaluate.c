#include "runtime/program/evaluate.h"

#include "runtime/io/weights.h"
#include "runtime/program/gpu.h"
#include "runtime/program/open_data.h"
#include "runtime/program/profiler.h"
#include "runtime/program/threads.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLES_PER_CALL = 4096 }; // bounds the memory for outputs
static const double SECONDS_PER_CALL = 0.1;

bool gc_score(const GcModel *model, GcContext *context, GcDataset *dataset,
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
        double began = gc_seconds();
        GcSamples samples;
        ok = gc_dataset_take(dataset, first, gc_min(batches * batch, end - first), &samples,
                             error) &&
             gc_context_evaluate(context, model, &samples, results, outputs, error);
        context->packed_by = GC_EVALUATE;
        for (int64_t i = 0; ok && i * batch < samples.count; i++)
            gc_tally_add(tally, model, &results[i], gc_min(batch, samples.count - i * batch));
        for (int64_t i = 0; ok && findings && i < samples.count; i++)
            gc_findings_add(findings, model, dataset->order[first + i],
                            samples.labels[samples.indices[i]], outputs + i * model->classes);
        for (int64_t i = 0; ok && scoring->hear && i < samples.count; i++)
            ok = scoring->hear(scoring->listener, dataset->order[first + i],
                               outputs + i * model->classes);
        if (!ok || (scoring->go_on && !scoring->go_on(scoring->listener, tally->samples)))
            break;
        first += samples.count;
        double fitting = (double)batches * SECONDS_PER_CALL / fmax(gc_seconds() - began, 1e-9);
        batches = (int64_t)fmin(fmax(fitting, 1), (double)most_batches);
    }
    gc_block_free(outputs, bytes);
    free(results);
    return ok;
}

bool gc_scorer_open(GcScorer *scorer, const GcModel *model, const GcOptions *options,
                    GcError *error) {
    int threads = options->threads.given ? (int)options->threads.count : gc_default_threads(model);
    uint64_t seed = options->seed.given ? options->seed.seed : model->seed;
    *scorer = (GcScorer){0};
    if (!gc_context_create(&scorer->context, model, threads, seed, error) ||
        !gc_weights_start(options->weights, model, &scorer->context, false, error))
        return false;
    GcSafetensors file = {0};
    GcError of_another_format;
    if (options->weights && gc_safetensors_open(&file, options->weights, &of_another_format))
        scorer->metadata = json_incref(file.metadata);
    gc_safetensors_close(&file);
    if (model->accelerator) {
        GcReport report = gc_report_create(options->json || options->command == GC_PREDICT);
        gc_use_tuned_tiles(model, &scorer->context, &report);
    }
    return gc_context_put_state(&scorer->context, model, error);
}

void gc_scorer_close(GcScorer *scorer, const GcModel *model) {
    gc_context_destroy(&scorer->context, model);
    json_decref(scorer->metadata);
}

typedef struct {
    GcSafetensorsWriter writer;
    size_t classes;
} OutputFile;

static bool write_outputs(void *listener, int32_t index, const float *outputs) {
    (void)index;
    OutputFile *file = listener;
    fwrite(outputs, sizeof *outputs, file->classes, file->writer.output.file);
    return true;
}

static bool score_to_file(const GcModel *model, GcContext *context, GcDataset *dataset,
                          const char *path, GcTally *tally, GcError *error) {
    OutputFile file = {.classes = (size_t)model->classes};
    const int64_t shape[] = {dataset->length, model->classes};
    bool regresses = model->task == GC_REGRESS;
    gc_safetensors_declare(&file.writer, "labels", regresses ? "F32" : "I64", 1, shape);
    gc_safetensors_declare(&file.writer, "outputs", "F32", 2, shape);
    if (!gc_safetensors_create(&file.writer, path, NULL, error))
        return false;
    for (int64_t i = 0; i < dataset->length; i++)
        if (regresses)
            fwrite(&dataset->labels[i], sizeof(float), 1, file.writer.output.file);
        else
            fwrite(&(int64_t){dataset->labels[i]}, sizeof(int64_t), 1, file.writer.output.file);
    GcScoring scoring = {.end = dataset->length, .hear = write_outputs, .listener = &file};
    if (gc_score(model, context, dataset, &scoring, tally, error))
        return gc_replacement_commit(&file.writer.output, error);
    gc_replacement_abandon(&file.writer.output);
    return false;
}

static bool score(const GcModel *model, const GcOptions *options, GcContext *context, GcData *data,
                  GcError *error) {
    GcReport report = gc_report_create(options->json);
    gc_data_set_threads(data, model->accelerator ? 0 : context->threads);
    if (model->accelerator && !gc_hold_data(model, context, &data->test, "test", &report, error))
        return false;
    GcTally tally;
    if (options->save_outputs
            ? !score_to_file(model, context, &data->test, options->save_outputs, &tally, error)
            : !gc_score(model, context, &data->test, &(GcScoring){.end = data->test.length}, &tally,
                        error))
        return false;
    if (!isfinite(tally.loss))
        return GC_FAIL(error, "the test loss is not finite");
    return gc_report_score(model, &tally, options->json, error);
}

bool gc_eval_command(const GcModel *model, const GcOptions *options, GcError *error) {
    GcScorer scorer;
    GcData data = {0};
    bool ok = gc_scorer_open(&scorer, model, options, error) &&
              gc_open_data(&data, model, options, scorer.metadata, error) &&
              score(model, options, &scorer.context, &data, error) &&
              gc_context_close_device(&scorer.context, model, error);
    gc_data_close(&data);
    gc_scorer_close(&scorer, model);
    return ok;
}
