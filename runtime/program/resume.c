#include "runtime/program/resume.h"

#include "runtime/program/open_data.h"
#include "runtime/program/ranks.h"
#include "runtime/program/threads.h"

#include <inttypes.h>

// An option may be repeated on resuming, but not changed if that would change the result.
static bool check_same_run(const GcTrainer *trainer, const GcRun *asked, GcError *error) {
    const GcOptions *options = trainer->options;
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
    int64_t length = trainer->data.train.length;
    return (run->epochs <= INT32_MAX && run->epoch <= run->epochs &&
            (position == length || (position < length && position % batch == 0)) &&
            run->step ==
                run->epoch * gc_batches_per_epoch(trainer) + gc_batch_count(position, batch) &&
            run->unlogged.samples / batch <= run->step) ||
           GC_FAIL(error, "%s is corrupt: its step, epoch and position disagree",
                   trainer->folder.checkpoint.text);
}

// Sums are rounded by thread, so the run keeps its thread count unless the user changes it.
static void choose_threads(GcTrainer *trainer) {
    const GcOptions *options = trainer->options;
    if (trainer->run.tiles) {
        gc_report_say(&trainer->report, "note: the run moves from a GPU to the CPU, so rounding "
                                        "may differ from an unbroken run");
        trainer->run.tiles = NULL;
        trainer->run.threads = gc_count_or(options->threads, gc_default_threads(trainer->model));
    }
    int64_t stored = gc_min(trainer->run.threads, GC_MAX_THREADS);
    int available = gc_available_threads();
    trainer->run.threads = gc_count_or(options->threads, stored);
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

static void change_ranks(GcTrainer *trainer, const GcRun *asked) {
    GcRun *run = &trainer->run;
    gc_report_say(&trainer->report,
                  "note: the rank count goes from %" PRId64 " to %" PRId64
                  ", so rounding and BatchNorm's statistics may differ from an unbroken run",
                  run->ranks, asked->ranks);
    run->ranks = asked->ranks;
    run->threads = asked->threads;
}

static bool restore(GcTrainer *trainer, const GcSafetensors *checkpoint, GcError *error) {
    const GcOptions *options = trainer->options;
    const GcModel *model = trainer->model;
    GcRun *run = &trainer->run, asked;
    if (!gc_checkpoint_read_run(checkpoint->metadata, checkpoint->path, run, error) ||
        !gc_open_data(&trainer->data, model, options, checkpoint->metadata, error) ||
        !gc_trainer_describe(trainer, &asked, error))
        return false;
    if (run->ranks != asked.ranks)
        change_ranks(trainer, &asked);
    if (!model->accelerator)
        choose_threads(trainer);
    if (!gc_trainer_create_context(trainer, error) ||
        !gc_checkpoint_read_state(checkpoint, model, trainer->context.state, error) ||
        !check_same_run(trainer, &asked, error) || !check_position(trainer, error))
        return false;
    run->epochs = gc_count_or(options->epochs, run->epochs);
    run->log_every = gc_count_or(options->log_every, run->log_every);
    return gc_trainer_plan(trainer, error) && gc_trainer_prepare_gpu(trainer, error);
}

bool gc_resume_run(GcTrainer *trainer, GcError *error) {
    GcFolder *folder = &trainer->folder;
    GcSafetensors checkpoint = {0};
    bool ok =
        gc_folder_claim_existing(folder, trainer->options->out, trainer->model->name, error) &&
        gc_safetensors_open(&checkpoint, folder->checkpoint.text, error) &&
        restore(trainer, &checkpoint, error);
    gc_safetensors_close(&checkpoint);
    return ok;
}
