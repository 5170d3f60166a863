#include "runtime/program/train.h"

#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/core/tensor.h"
#include "runtime/program/gpu.h"
#include "runtime/program/loop.h"
#include "runtime/program/threads.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_LOG_EVERY = 100 };

static int64_t count_or(GcNumber number, int64_t otherwise) {
    return number.given ? number.count : otherwise;
}

static int64_t steps_per_epoch(const GcTrainer *trainer) {
    return gc_batch_count(trainer->train_length, trainer->model->train_batch);
}

static bool load_data(GcTrainer *trainer, const char *data, GcError *error) {
    const GcModel *model = trainer->model;
    GcDataFiles files;
    if (gc_locate_split(&model->train, data, &files, error) != GC_FOUND ||
        !gc_dataset_load(&trainer->train, &files, model, error) ||
        !gc_dataset_pass_length(&trainer->train, &model->train, model->train_batch,
                                &trainer->train_length, error))
        return false;
    if (!model->test.present)
        return true;
    GcLocated located = gc_locate_split(&model->test, data, &files, error);
    if (located == GC_ABSENT && !model->test.dataset) // no loader asked for one
        return true;
    return located == GC_FOUND && gc_dataset_load(&trainer->test, &files, model, error) &&
           gc_dataset_pass_length(&trainer->test, &model->test, model->evaluate_batch,
                                  &trainer->test_length, error);
}

static bool check_options(const GcModel *model, const GcOptions *options, GcError *error) {
    if (model->epochs_fixed_by && count_or(options->epochs, model->epochs) != model->epochs)
        return GC_FAIL(error,
                       "--epochs can't change this program's %d epochs, since %s needed the count "
                       "at compile time; build it again with `--set epochs=%" PRId64 "`",
                       model->epochs, model->epochs_fixed_by, options->epochs.count);
    if (options->lr.given && !(model->nominal_lr > 0))
        return GC_FAIL(error, "--lr scales the model file's rate, which is 0; change it there");
    return true;
}

// The run that the model file, the options and the data describe.
static bool describe_run(const GcTrainer *trainer, const GcOptions *options, GcRun *run,
                         GcError *error) {
    const GcModel *model = trainer->model;
    *run = (GcRun){
        .seed = options->seed.given ? options->seed.seed : model->seed,
        .lr_scale = options->lr.given ? options->lr.real / model->nominal_lr : 1,
        .epochs = count_or(options->epochs, model->epochs),
        .threads = count_or(options->threads, gc_default_threads(model)),
        .log_every = count_or(options->log_every, DEFAULT_LOG_EVERY),
        .weights_crc32 = GC_NO_WEIGHTS,
        .train_samples = trainer->train.count,
        .train_crc32 = gc_dataset_crc32(&trainer->train),
    };
    return !options->weights || gc_file_crc32(options->weights, &run->weights_crc32, error);
}

static bool create_context(GcTrainer *trainer, GcError *error) {
    const GcRun *run = &trainer->run;
    return gc_context_create(&trainer->context, trainer->model, (int)run->threads, run->seed,
                             error);
}

// Sets the clock and decides where this invocation stops.
static bool plan(GcTrainer *trainer, const GcOptions *options, GcError *error) {
    const GcRun *run = &trainer->run;
    GcClock *clock = &trainer->context.clock;
    *clock = (GcClock){.epochs = (double)run->epochs,
                       .train_samples = (double)run->train_samples,
                       .lr_scale = run->lr_scale};
    trainer->last_step =
        gc_min(run->epochs * steps_per_epoch(trainer), count_or(options->steps, INT64_MAX));
    if (trainer->last_step < run->step)
        return GC_FAIL(error,
                       "the run has done %" PRId64
                       " steps, but --epochs or --steps ends it at step "
                       "%" PRId64 "; both count from the start of the run",
                       run->step, trainer->last_step);
    double limit = trainer->model->step_limit(clock);
    if ((double)trainer->last_step > limit)
        return GC_FAIL(error,
                       "the run would take %" PRId64 " steps, but the schedule ends after %.0f; "
                       "lower --epochs or --steps, or write the schedule in terms of `epochs` and "
                       "`len(train_loader)`",
                       trainer->last_step, limit);
    return true;
}

// A resumed run keeps its tiles wherever it can, since they decide how sums are rounded.
static bool prepare_gpu(GcTrainer *trainer, const GcOptions *options, GcError *error) {
    const GcModel *model = trainer->model;
    const GcAccelerator *gpu = model->accelerator;
    const GcContext *context = &trainer->context;
    GcReport *report = &trainer->report;
    const char *earlier = trainer->run.tiles;
    if (!gc_hold_data(model, context, &trainer->train, "training", report, error) ||
        !gc_hold_data(model, context, &trainer->test, "test", report, error) ||
        (options->tune && !gc_tune(model, context, &trainer->train, report, error)))
        return false;
    if (!options->tune && !(earlier && gpu->use_tiles(context->device, earlier)))
        gc_use_tuned_tiles(model, context, report);
    trainer->run.tiles = gpu->tiles(context->device);
    if (options->resume && (!earlier || strcmp(earlier, trainer->run.tiles) != 0))
        gc_report_say(report, "note: the run %s, so rounding may differ from an unbroken run",
                      earlier ? "goes on with other kernels or tiles"
                              : "moves from the CPU to a GPU");
    return gc_context_put_state(context, model, error);
}

static bool start_run(GcTrainer *trainer, const GcOptions *options, GcError *error) {
    const GcModel *model = trainer->model;
    if (!describe_run(trainer, options, &trainer->run, error) || !create_context(trainer, error) ||
        !plan(trainer, options, error))
        return false;
    char *state = trainer->context.state;
    gc_initialize(model, &trainer->context);
    if (options->weights && !gc_weights_load(options->weights, model, state, error))
        return false;
    const GcTensor *bad = gc_find_non_finite(model, state);
    if (bad)
        return GC_FAIL(error, "cannot take step 1: %s is not finite in %s", bad->name,
                       options->weights ? options->weights : "the initial weights");
    if (model->accelerator && !prepare_gpu(trainer, options, error))
        return false;
    // With a checkpoint from the start, any folder that holds a run can be resumed.
    return gc_folder_claim_new(&trainer->folder, options->out, model->name, error) &&
           gc_checkpoint_save(trainer->folder.checkpoint.text, model, state, &trainer->run, error);
}

// An option may be repeated on resuming, but not changed if that would change the result.
static bool check_same_run(const GcTrainer *trainer, const GcOptions *options, const GcRun *asked,
                           GcError *error) {
    const GcModel *model = trainer->model;
    const GcRun *run = &trainer->run;
    gc_error_set(error, "cannot resume from %s: ", trainer->folder.checkpoint.text);
    if (asked->train_samples != run->train_samples || asked->train_crc32 != run->train_crc32)
        gc_error_append(error,
                        "it trained on other data: %" PRId64 " samples with CRC %08" PRIx64
                        ", not %" PRId64 " with CRC %08" PRIx64,
                        run->train_samples, (uint64_t)run->train_crc32, asked->train_samples,
                        (uint64_t)asked->train_crc32);
    else if (options->seed.given && asked->seed != run->seed)
        gc_error_append(error, "it has --seed %" PRIu64 ", not %" PRIu64, run->seed, asked->seed);
    else if (options->lr.given && asked->lr_scale != run->lr_scale)
        gc_error_append(error, "it has --lr %.12g, not %.12g", run->lr_scale * model->nominal_lr,
                        options->lr.real);
    else if (options->weights && asked->weights_crc32 != run->weights_crc32)
        gc_error_append(error, "it did not start from --weights %s", options->weights);
    else if (asked->epochs != run->epochs &&
             (model->epochs_fixed_by || (options->epochs.given && model->schedule_uses_epochs)))
        gc_error_append(error,
                        "its schedule was laid out for --epochs %" PRId64 ", not %" PRId64
                        "; to train on from it, start a new run with --weights",
                        run->epochs, asked->epochs);
    else
        return true;
    return false;
}

static bool check_position(const GcTrainer *trainer, GcError *error) {
    const GcRun *run = &trainer->run;
    int64_t position = run->this_epoch.samples, batch = trainer->model->train_batch;
    return (run->epochs <= INT32_MAX && run->epoch <= run->epochs &&
            position < trainer->train_length && position % batch == 0 &&
            run->step == run->epoch * steps_per_epoch(trainer) + position / batch &&
            run->unlogged.samples / batch <= run->step) ||
           GC_FAIL(error, "%s is corrupt: its step, epoch and position disagree",
                   trainer->folder.checkpoint.text);
}

// Sums are rounded by thread, so the run keeps its thread count unless the user changes it.
static void choose_threads(GcTrainer *trainer, const GcOptions *options) {
    if (trainer->run.tiles) {
        gc_report_say(&trainer->report, "note: the run moves from a GPU to the CPU, so rounding "
                                        "may differ from an unbroken run");
        trainer->run.tiles = NULL;
        trainer->run.threads = count_or(options->threads, gc_default_threads(trainer->model));
    }
    int64_t stored = gc_min(trainer->run.threads, GC_MAX_THREADS);
    int available = gc_available_threads();
    trainer->run.threads = count_or(options->threads, stored);
    if (trainer->run.threads != stored)
        gc_report_say(&trainer->report,
                      "note: the thread count goes from %" PRId64 " to %" PRId64
                      ", so rounding may differ from an unbroken run",
                      stored, trainer->run.threads);
    else if (!options->threads.given && stored > available)
        gc_report_say(&trainer->report,
                      "note: keeping the run's %" PRId64 " threads to give the same bits; "
                      "--threads %d would be faster here",
                      stored, available);
}

static bool restore(GcTrainer *trainer, const GcOptions *options, const GcSafetensors *checkpoint,
                    GcError *error) {
    GcRun *run = &trainer->run, asked;
    if (!gc_checkpoint_read_run(checkpoint, run, error) ||
        !describe_run(trainer, options, &asked, error))
        return false;
    bool on_gpu = trainer->model->accelerator;
    if (!on_gpu)
        choose_threads(trainer, options);
    if (!create_context(trainer, error) ||
        !gc_checkpoint_read_state(checkpoint, trainer->model, trainer->context.state, error) ||
        !check_same_run(trainer, options, &asked, error) || !check_position(trainer, error))
        return false;
    run->epochs = count_or(options->epochs, run->epochs);
    run->log_every = count_or(options->log_every, run->log_every);
    return plan(trainer, options, error) && (!on_gpu || prepare_gpu(trainer, options, error));
}

static bool resume_run(GcTrainer *trainer, const GcOptions *options, GcError *error) {
    GcSafetensors checkpoint = {0};
    bool ok =
        gc_folder_claim_existing(&trainer->folder, options->out, trainer->model->name, error) &&
        gc_safetensors_open(&checkpoint, trainer->folder.checkpoint.text, error) &&
        restore(trainer, options, &checkpoint, error);
    gc_safetensors_close(&checkpoint);
    return ok;
}

static void announce(GcTrainer *trainer, bool resumed) {
    const GcRun *run = &trainer->run;
    const GcAccelerator *gpu = trainer->model->accelerator;
    char threads[32];
    snprintf(threads, sizeof threads, "%" PRId64 " thread%s", run->threads,
             run->threads == 1 ? "" : "s");
    gc_report_say(&trainer->report, "%s: %d training samples, %d test samples, batch %d, %s, %s",
                  trainer->model->name, trainer->train.count, trainer->test.count,
                  trainer->model->train_batch, trainer->model->optimizer,
                  gpu ? gpu->name(trainer->context.device) : threads);
    if (resumed && run->epoch == run->epochs)
        gc_report_say(&trainer->report, "%s has already finished epoch %" PRId64 ", its last",
                      trainer->folder.path.text, run->epochs);
    else if (resumed)
        gc_report_say(&trainer->report, "resuming %s after step %" PRId64,
                      trainer->folder.path.text, run->step);
}

static bool train(GcTrainer *trainer, const GcOptions *options, int *stopped_by, GcError *error) {
    const GcRun *run = &trainer->run;
    if (!check_options(trainer->model, options, error) ||
        !load_data(trainer, options->data, error) ||
        !(options->resume ? resume_run : start_run)(trainer, options, error) ||
        !gc_report_open(&trainer->report, trainer->folder.metrics.text, run, error))
        return false;
    announce(trainer, options->resume);
    if (!gc_train_loop(trainer, stopped_by, error))
        return false;
    if (run->epoch < run->epochs)
        gc_report_say(&trainer->report,
                      "stopped after step %" PRId64 "; go on with --resume --out %s", run->step,
                      trainer->folder.path.text);
    gc_report_say(&trainer->report, "saved %s", trainer->folder.weights.text);
    return true;
}

bool gc_train_command(const GcModel *model, const GcOptions *options, int *stopped_by,
                      GcError *error) {
    GcTrainer trainer = {.model = model, .report = gc_report_create(options->json)};
    bool ok = train(&trainer, options, stopped_by, error) &&
              gc_context_close_device(&trainer.context, model, error);
    gc_report_close(&trainer.report);
    gc_folder_release(&trainer.folder);
    gc_dataset_free(&trainer.train);
    gc_dataset_free(&trainer.test);
    gc_context_destroy(&trainer.context, model);
    return ok;
}
