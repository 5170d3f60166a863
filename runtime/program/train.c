#include "runtime/program/train.h"

#include "runtime/core/context.h"
#include "runtime/core/tensor.h"
#include "runtime/program/loop.h"
#include "runtime/program/open_data.h"
#include "runtime/program/profiler.h"
#include "runtime/program/ranks.h"
#include "runtime/program/resume.h"

#include <inttypes.h>

static bool check_options(const GcModel *model, const GcOptions *options, GcError *error) {
    if (model->epochs_fixed_by && gc_count_or(options->epochs, model->epochs) != model->epochs)
        return GC_FAIL(error,
                       "--epochs can't change this program's %d epochs, since %s needed the count "
                       "at compile time; build it again with `--set epochs=%" PRId64 "`",
                       model->epochs, model->epochs_fixed_by, options->epochs.count);
    if (options->lr.given && !(model->nominal_lr > 0))
        return GC_FAIL(error, "--lr scales the model file's rate, which is 0; change it there");
    return true;
}

static bool start_run(GcTrainer *trainer, GcError *error) {
    const GcModel *model = trainer->model;
    const GcOptions *options = trainer->options;
    if (!gc_open_data(&trainer->data, model, options, NULL, error) ||
        !gc_trainer_describe(trainer, &trainer->run, error) ||
        !gc_trainer_create_context(trainer, error) || !gc_trainer_plan(trainer, error))
        return false;
    if (!gc_weights_start(options->weights, model, &trainer->context, true, error))
        return false;
    const GcTensor *bad = gc_find_non_finite(model, trainer->context.state);
    if (bad)
        return GC_FAIL(error, "cannot take step 1: %s is not finite in %s", bad->name,
                       options->weights ? options->weights : "the initial weights");
    // With a checkpoint from the start, any folder that holds a run can be resumed.
    return gc_trainer_prepare_gpu(trainer, error) &&
           gc_folder_claim_new(&trainer->folder, options->out, model->name, error) &&
           gc_trainer_save_checkpoint(trainer, error);
}

static bool follow(GcTrainer *trainer, json_t *metadata, GcError *error) {
    const GcModel *model = trainer->model;
    const GcOptions *options = trainer->options;
    if (!gc_checkpoint_read_run(metadata, "rank 0's run", &trainer->run, error) ||
        !gc_open_data(&trainer->data, model, options, options->resume ? metadata : NULL, error))
        return false;
    if (gc_dataset_crc32(&trainer->data.train) != trainer->run.train_crc32)
        return GC_FAIL(error, "its training data differs from rank 0's");
    return gc_trainer_create_context(trainer, error) && gc_trainer_plan(trainer, error);
}

// The others start only now, from what a checkpoint would hold, so a fault that all would meet is
// reported once.
static bool bring_in_ranks(GcTrainer *trainer, GcError *error) {
    const GcModel *model = trainer->model;
    bool leads = gc_leads(model);
    json_t *metadata =
        leads ? gc_checkpoint_metadata(model, &trainer->run, trainer->data.metadata) : NULL;
    gc_ranks_copy_json(model, &metadata);
    bool ok = (metadata || GC_FAIL(error, "out of memory")) &&
              (leads || follow(trainer, metadata, error));
    if (ok)
        gc_ranks_copy_state(model, trainer->context.state, false);
    ok = ok && (leads || gc_trainer_prepare_gpu(trainer, error));
    json_decref(metadata);
    return ok;
}

static void announce(GcTrainer *trainer) {
    const GcModel *model = trainer->model;
    const GcRun *run = &trainer->run;
    char ranks[48] = "", threads[32];
    if (run->ranks > 1)
        snprintf(ranks, sizeof ranks, "%" PRId64 " ranks, each with ", run->ranks);
    snprintf(threads, sizeof threads, "%" PRId64 " thread%s", run->threads,
             run->threads == 1 ? "" : "s");
    gc_report_say(&trainer->report, "%s: %d training samples, %d test samples, batch %d, %s, %s%s",
                  model->name, trainer->data.train.count, trainer->data.test.count,
                  model->train_batch, model->optimizer, ranks,
                  model->accelerator ? model->accelerator->name(trainer->context.device) : threads);
    if (trainer->options->resume && run->epoch == run->epochs)
        gc_report_say(&trainer->report, "%s has already finished epoch %" PRId64 ", its last",
                      trainer->folder.path.text, run->epochs);
    else if (trainer->options->resume)
        gc_report_say(&trainer->report, "resuming %s after step %" PRId64,
                      trainer->folder.path.text, run->updates);
}

static void conclude(GcTrainer *trainer) {
    const GcRun *run = &trainer->run;
    const GcFolder *folder = &trainer->folder;
    if (run->epoch < run->epochs)
        gc_report_say(&trainer->report,
                      "stopped after step %" PRId64 "; go on with --resume --out %s", run->updates,
                      folder->path.text);
    if (run->best.epoch && run->best.epoch < run->epoch)
        gc_report_say(&trainer->report, "epoch %" PRId64 " was the best; its weights are in %s",
                      run->best.epoch, folder->best.text);
    gc_report_say(&trainer->report, "saved %s", folder->weights.text);
}

static bool lead(GcTrainer *trainer, GcError *error) {
    return check_options(trainer->model, trainer->options, error) &&
           (trainer->options->resume ? gc_resume_run : start_run)(trainer, error) &&
           gc_report_open(&trainer->report, trainer->folder.metrics.text, &trainer->run, error);
}

static bool train(GcTrainer *trainer, int *stopped_by, GcError *error) {
    if ((gc_leads(trainer->model) && !lead(trainer, error)) ||
        (trainer->model->ranks && !bring_in_ranks(trainer, error)))
        return false;
    announce(trainer);
    bool profiles = trainer->options->profile && gc_leads(trainer->model);
    if ((profiles && !gc_profile_start(&trainer->context, trainer->model, error)) ||
        !gc_train_loop(trainer, stopped_by, error))
        return false;
    conclude(trainer);
    gc_profile_print(&trainer->context, trainer->options->json);
    return true;
}

bool gc_train_command(const GcModel *model, const GcOptions *options, int *stopped_by,
                      GcError *error) {
    GcTrainer trainer = {
        .model = model, .options = options, .report = gc_report_create(options->json)};
    if (!gc_leads(model))
        trainer.report.style = GC_STYLE_SILENT;
    else if (model->ranks && !options->json) // mpirun lends a terminal, even when it writes a log
        trainer.report.style = GC_STYLE_LINES;
    bool ok = train(&trainer, stopped_by, error) &&
              gc_context_close_device(&trainer.context, model, error);
    gc_report_close(&trainer.report);
    gc_folder_release(&trainer.folder);
    gc_data_close(&trainer.data);
    gc_profile_stop(&trainer.context);
    gc_context_destroy(&trainer.context, model);
    return ok;
}
