#include "runtime/program/trainer.h"

#include "runtime/core/context.h"
#include "runtime/program/gpu.h"
#include "runtime/program/ranks.h"
#include "runtime/program/threads.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_LOG_EVERY = 100 };

int64_t gc_updates_in(const GcTrainer *trainer, int64_t batches) {
    if (!trainer->model->updates_done)
        return batches;
    int64_t epochs = batches / gc_batches_per_epoch(trainer);
    GcClock clock = trainer->context.clock;
    clock.step = (double)batches;
    clock.epoch = (double)epochs;
    return (int64_t)trainer->model->updates_done(&clock);
}

bool gc_trainer_describe(const GcTrainer *trainer, GcRun *run, GcError *error) {
    const GcModel *model = trainer->model;
    const GcOptions *options = trainer->options;
    *run = (GcRun){
        .seed = options->seed.given ? options->seed.seed : model->seed,
        .lr_scale = options->lr.given ? options->lr.real / model->nominal_lr : 1,
        .epochs = gc_count_or(options->epochs, model->epochs),
        .threads = gc_count_or(options->threads, gc_default_threads(model)),
        .ranks = gc_rank_count(model),
        .log_every = gc_count_or(options->log_every, DEFAULT_LOG_EVERY),
        .weights_crc32 = GC_NO_WEIGHTS,
        .train_samples = trainer->data.train.count,
        .train_crc32 = gc_dataset_crc32(&trainer->data.train),
    };
    return !options->weights || gc_file_crc32(options->weights, &run->weights_crc32, error);
}

bool gc_trainer_create_context(GcTrainer *trainer, GcError *error) {
    const GcRun *run = &trainer->run;
    trainer->data.train.rank = trainer->model->ranks ? trainer->model->ranks->rank : 0;
    trainer->data.train.ranks = gc_rank_count(trainer->model);
    gc_data_set_threads(&trainer->data, trainer->model->accelerator ? 0 : (int)run->threads);
    return gc_context_create(&trainer->context, trainer->model, (int)run->threads, run->seed,
                             error);
}

// The batch that completes the last of --steps, unless the epochs end first.
static int64_t find_last_step(const GcTrainer *trainer) {
    int64_t wanted = gc_count_or(trainer->options->steps, INT64_MAX);
    int64_t low = 0, high = trainer->run.epochs * gc_batches_per_epoch(trainer);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (gc_updates_in(trainer, middle) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool check_smallest_batch(const GcTrainer *trainer, GcError *error) {
    const GcModel *model = trainer->model;
    int batch = model->train_batch, ranks = gc_rank_count(model);
    bool reaches_last = trainer->last_step >= gc_batches_per_epoch(trainer);
    int rows = reaches_last ? (int)((trainer->data.train.length - 1) % batch) + 1 : batch;
    if (!model->needs_two_rows || rows >= 2 * ranks || !trainer->last_step)
        return true;
    gc_error_set(error, "%s sees one value for each channel in %s batch", model->needs_two_rows,
                 rows < batch ? "the last" : "each");
    if (ranks > 1)
        gc_error_append(error, ", whose %d samples go to %d ranks", rows, ranks);
    gc_error_append(error, "; %s",
                    batch >= 2 * ranks ? "pass drop_last=True to the DataLoader"
                                       : "use a larger batch");
    return false;
}

static bool check_plateau(const GcTrainer *trainer, GcError *error) {
    const GcPlateau *plateau = &trainer->model->plateau;
    return !plateau->present || plateau->watches_training || trainer->data.test.length ||
           GC_FAIL(error, "ReduceLROnPlateau watches the test split, and the data has none; "
                          "--holdout 0.1 sets one aside");
}

bool gc_trainer_plan(GcTrainer *trainer, GcError *error) {
    GcRun *run = &trainer->run;
    GcClock *clock = &trainer->context.clock;
    *clock = (GcClock){.epochs = (double)run->epochs,
                       .train_samples = (double)run->train_samples,
                       .lr_scale = run->lr_scale};
    run->updates = gc_updates_in(trainer, run->step);
    trainer->last_step = find_last_step(trainer);
    int64_t last_update = gc_updates_in(trainer, trainer->last_step);
    if (last_update < run->updates)
        return GC_FAIL(error,
                       "the run has done %" PRId64 " steps, but --epochs or --steps ends it at "
                       "step %" PRId64 "; both count from the start of the run",
                       run->updates, last_update);
    double limit = trainer->model->step_limit(clock);
    if ((double)trainer->last_step > limit)
        return GC_FAIL(error,
                       "the run would take %" PRId64 " steps, but the schedule ends after %" PRId64
                       "; lower --epochs or --steps, or write the schedule in terms of `epochs` "
                       "and `len(train_loader)`",
                       last_update, gc_updates_in(trainer, (int64_t)limit));
    return check_smallest_batch(trainer, error) && check_plateau(trainer, error);
}

// A run keeps its tiles wherever it can, since they decide how sums are rounded.
bool gc_trainer_prepare_gpu(GcTrainer *trainer, GcError *error) {
    const GcModel *model = trainer->model;
    const GcAccelerator *gpu = model->accelerator;
    if (!gpu)
        return true;
    const GcContext *context = &trainer->context;
    GcReport *report = &trainer->report;
    const char *earlier = trainer->run.tiles;
    bool tunes = trainer->options->tune && gc_leads(model);
    if (!gc_hold_data(model, context, &trainer->data.train, "training", report, error) ||
        !gc_hold_data(model, context, &trainer->data.test, "test", report, error) ||
        (tunes && !gc_tune(model, context, &trainer->data.train, report, error)))
        return false;
    if (!tunes && !(earlier && gpu->use_tiles(context->device, earlier)))
        gc_use_tuned_tiles(model, context, report);
    trainer->run.tiles = gpu->tiles(context->device);
    if (trainer->options->resume && (!earlier || strcmp(earlier, trainer->run.tiles) != 0))
        gc_report_say(report, "note: the run %s, so rounding may differ from an unbroken run",
                      earlier ? "goes on with other kernels or tiles"
                              : "moves from the CPU to a GPU");
    return gc_context_put_state(context, model, error);
}

bool gc_trainer_save_checkpoint(const GcTrainer *trainer, GcError *error) {
    const char *path = trainer->folder.checkpoint.text;
    json_t *metadata =
        gc_checkpoint_metadata(trainer->model, &trainer->run, trainer->data.metadata);
    bool ok = metadata ? gc_weights_save(path, trainer->model, trainer->context.state,
                                         GC_WHOLE_STATE, metadata, error)
                       : GC_FAIL(error, "cannot write %s: out of memory", path);
    json_decref(metadata);
    return ok;
}
