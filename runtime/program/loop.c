#include "runtime/program/loop.h"

#include "runtime/core/context.h"
#include "runtime/core/tensor.h"
#include "runtime/program/evaluate.h"
#include "runtime/program/page.h"
#include "runtime/program/profiler.h"
#include "runtime/program/ranks.h"
#include "runtime/program/signals.h"

#include <inttypes.h>
#include <math.h>

// A step may take microseconds, so each call to the model runs many: enough to hide the cost of
// waking its threads, and few enough to keep the bar moving and answer a signal.
static const double SECONDS_PER_CALL = 0.05;
enum { MOST_STEPS_PER_CALL = 4096 };

static const double DEFAULT_SAVE_SECONDS = 300;

typedef struct {
    GcTrainer *trainer;
    GcError *error;
    GcPage page;
    GcFindings findings;   // of the evaluation under way
    int64_t ordered_epoch; // the one that the training data was last started on
    int64_t saved_updates, saved_best_epoch;
    double saved_at;
    bool state_is_sound; // although the loop has failed

    // What the ranks have agreed on.
    int64_t steps_per_call;
    int stop_signal;
    bool save_is_due;
} Loop;

// Only the leader says so. The others wait for it until it ends the job.
static bool check_finite(const Loop *loop, bool is_finite, const char *what, int64_t step) {
    return is_finite || !gc_leads(loop->trainer->model) ||
           GC_FAIL(loop->error,
                   "training diverged at step %" PRId64 ": %s is not finite; try a lower --lr\n"
                   "note: %s still holds step %" PRId64,
                   step, what, loop->trainer->folder.checkpoint.text, loop->saved_updates);
}

static bool fetch_state(const Loop *loop) {
    const GcTrainer *trainer = loop->trainer;
    if (!gc_context_get_state(&trainer->context, trainer->model, loop->error))
        return false;
    const GcTensor *bad = gc_find_non_finite(trainer->model, trainer->context.state);
    return check_finite(loop, !bad, bad ? bad->name : "", trainer->run.updates);
}

static bool should_go_on(const Loop *loop) {
    return loop->trainer->run.step < loop->trainer->last_step && !loop->stop_signal;
}

static bool save_weights(const Loop *loop, const GcPath *path) {
    const GcTrainer *trainer = loop->trainer;
    return gc_weights_save(path->text, trainer->model, trainer->context.state, GC_STATE_DICT,
                           trainer->data.metadata, loop->error);
}

// The checkpoint goes last: once it is in place, all that it vouches for is on disk.
static bool save(Loop *loop) {
    GcTrainer *trainer = loop->trainer;
    const GcRun *run = &trainer->run;
    if (gc_leads(trainer->model)) {
        if (!gc_report_sync(&trainer->report, loop->error) ||
            !save_weights(loop, &trainer->folder.weights) ||
            (run->best.epoch != loop->saved_best_epoch &&
             !save_weights(loop, &trainer->folder.best)))
            return false;
        if (!should_go_on(loop) || gc_page_is_due(&loop->page))
            gc_page_write(&loop->page, trainer, NULL);
        if (!gc_trainer_save_checkpoint(trainer, loop->error))
            return false;
    }
    loop->saved_updates = run->updates;
    loop->saved_best_epoch = run->best.epoch;
    loop->saved_at = gc_seconds();
    loop->save_is_due = false;
    return true;
}

// Clocks and signals differ from rank to rank, and yet all must make the same calls.
static void agree(Loop *loop, double steps_per_call) {
    const GcNumber *save_every = &loop->trainer->options->save_every;
    double period = save_every->given ? save_every->real : DEFAULT_SAVE_SECONDS;
    double views[] = {steps_per_call, gc_stop_signal(), gc_seconds() - loop->saved_at};
    gc_ranks_take_largest(loop->trainer->model, views, 3);
    loop->steps_per_call = (int64_t)fmin(fmax(views[0], 1), MOST_STEPS_PER_CALL);
    loop->stop_signal = (int)views[1];
    loop->save_is_due = views[2] >= period;
}

static bool count_batch(Loop *loop, const GcBatchResult *result, int64_t rows) {
    GcTrainer *trainer = loop->trainer;
    GcRun *run = &trainer->run;
    int64_t earlier_updates = run->updates;
    if (!check_finite(loop, isfinite(result->loss), "the loss", earlier_updates + 1))
        return false;
    run->updates = gc_updates_in(trainer, ++run->step);
    gc_tally_add(&run->this_epoch, trainer->model, result, rows);
    gc_tally_add(&run->unlogged, trainer->model, result, rows);
    if (run->updates > earlier_updates && run->updates % run->log_every == 0) {
        gc_report_step(&trainer->report, run, result->lr);
        run->unlogged = (GcTally){0};
    }
    return true;
}

static bool take_steps(Loop *loop, int64_t steps) {
    GcTrainer *trainer = loop->trainer;
    const GcRun *run = &trainer->run;
    GcDataset *dataset = &trainer->data.train;
    int64_t batch = trainer->model->train_batch, first = run->this_epoch.samples;
    GcSamples samples;
    if (!gc_dataset_take(dataset, first, gc_min(steps * batch, dataset->length - first), &samples,
                         loop->error)) {
        loop->state_is_sound = true;
        return false;
    }
    GcBatchResult results[MOST_STEPS_PER_CALL];
    trainer->context.clock.step = (double)run->step;
    trainer->context.clock.epoch = (double)run->epoch;
    trainer->context.clock.plateaus = (double)run->plateau.reductions;
    bool ok = gc_step_together(&trainer->context, trainer->model, &samples, results, loop->error);
    trainer->context.packed_by = GC_STEP;
    for (int64_t i = 0; ok && i * batch < samples.count; i++)
        ok = count_batch(loop, &results[i], gc_min(batch, samples.count - i * batch));
    return ok;
}

static void show_progress(GcTrainer *trainer) {
    int64_t length = trainer->data.train.length, per_epoch = gc_batches_per_epoch(trainer);
    int64_t last_sample = trainer->last_step / per_epoch * length +
                          trainer->last_step % per_epoch * trainer->model->train_batch;
    gc_report_progress(&trainer->report, &trainer->run, length, (double)last_sample);
}

static bool steps_remain_in_epoch(const GcTrainer *trainer) {
    return trainer->run.this_epoch.samples < trainer->data.train.length;
}

// Runs to the end of the epoch, unless it is time to save or to stop first.
static bool run_steps(Loop *loop) {
    GcTrainer *trainer = loop->trainer;
    GcRun *run = &trainer->run;
    double mark = gc_seconds();
    while (steps_remain_in_epoch(trainer) && should_go_on(loop) && !loop->save_is_due) {
        if (loop->ordered_epoch != run->epoch) {
            loop->ordered_epoch = run->epoch;
            show_progress(trainer);
            gc_dataset_start(&trainer->data.train, run->seed, run->epoch);
        }
        int64_t before = run->step;
        if (!take_steps(loop, gc_min(loop->steps_per_call, trainer->last_step - run->step)))
            return false;
        double elapsed = gc_seconds() - mark;
        mark += elapsed;
        run->seconds += elapsed;
        agree(loop, (double)(run->step - before) * SECONDS_PER_CALL / fmax(elapsed, 1e-9));
        show_progress(trainer);
    }
    return true;
}

static bool keep_scoring(void *listener, int64_t done) {
    GcTrainer *trainer = listener;
    int64_t length = trainer->data.test.length;
    gc_report_scoring(&trainer->report, &trainer->run,
                      gc_min(done * gc_rank_count(trainer->model), length), length);
    return !gc_stop_signal();
}

// Each rank scores some of the batches with the leader's model. A signal cuts the tally short.
static bool score(Loop *loop, GcTally *tally) {
    GcTrainer *trainer = loop->trainer;
    const GcModel *model = trainer->model;
    GcDataset *test = &trainer->data.test;
    int batch = model->evaluate_batch;
    gc_ranks_copy_state(model, trainer->context.state, true);
    if (!gc_leads(model) && !gc_context_put_state(&trainer->context, model, loop->error))
        return false;
    GcShare batches = gc_own_share(model, gc_batch_count(test->length, batch));
    GcScoring scoring = {.first = gc_min(batches.first * batch, test->length),
                         .end = gc_min(batches.end * batch, test->length),
                         .findings = &loop->findings,
                         .go_on = keep_scoring,
                         .listener = trainer};
    if (!gc_score(model, &trainer->context, test, &scoring, tally, loop->error)) {
        loop->state_is_sound = true;
        return false;
    }
    gc_ranks_merge_scores(model, tally, &loop->findings);
    agree(loop, (double)loop->steps_per_call);
    return check_finite(loop, isfinite(tally->loss), "the test loss", trainer->run.updates);
}

// By test accuracy and then loss. With no test split, by the training loss.
static void note_best(GcTrainer *trainer, const GcTally *test) {
    GcRun *run = &trainer->run;
    GcBest now = {run->epoch, gc_mean_loss(test ? test : &run->this_epoch),
                  test && gc_has_accuracy(trainer->model) ? gc_accuracy(test) : 0};
    if (!run->best.epoch || now.accuracy > run->best.accuracy ||
        (now.accuracy == run->best.accuracy && now.loss < run->best.loss))
        run->best = now;
}

static void watch_plateau(GcTrainer *trainer, const GcTally *test) {
    const GcPlateau *rule = &trainer->model->plateau;
    const GcTally *watched = rule->watches_training ? &trainer->run.this_epoch : test;
    if (rule->present)
        gc_plateau_watch(rule, &trainer->run.plateau,
                         rule->watches_accuracy ? gc_accuracy(watched) : gc_mean_loss(watched));
}

// An evaluation that a signal interrupts is done again on resuming.
static bool finish_epoch(Loop *loop) {
    GcTrainer *trainer = loop->trainer;
    GcRun *run = &trainer->run;
    int64_t test_length = trainer->data.test.length;
    GcTally tally = {0}, *test = test_length ? &tally : NULL;
    if (test && !score(loop, test))
        return false;
    if (tally.samples < test_length)
        return true;
    run->epoch++;
    gc_report_epoch(&trainer->report, trainer->model, run, test);
    if (test)
        gc_page_take_findings(&loop->page, &loop->findings, run->epoch);
    note_best(trainer, test);
    watch_plateau(trainer, &tally);
    run->this_epoch = (GcTally){0};
    run->seconds = 0;
    return true;
}

// A file that can't be read should not cost the steps before it. The first error is the one told.
static void wind_up_failure(Loop *loop) {
    const GcError *cause = loop->error;
    GcError another;
    loop->error = &another;
    if (loop->state_is_sound && fetch_state(loop))
        save(loop);
    if (gc_leads(loop->trainer->model))
        gc_page_write(&loop->page, loop->trainer, cause->text);
    loop->error = NULL;
}

bool gc_train_loop(GcTrainer *trainer, int *stopped_by, GcError *error) {
    Loop loop = {.trainer = trainer,
                 .error = error,
                 .ordered_epoch = -1,
                 .saved_updates = trainer->run.updates,
                 .saved_best_epoch = trainer->run.best.epoch,
                 .saved_at = gc_seconds(),
                 .steps_per_call = 1};
    gc_catch_signals();
    bool ok;
    do {
        ok = run_steps(&loop) && fetch_state(&loop) &&
             (steps_remain_in_epoch(trainer) || finish_epoch(&loop)) && save(&loop);
    } while (ok && should_go_on(&loop));
    if (!ok)
        wind_up_failure(&loop);
    gc_page_free(&loop.page);
    gc_findings_free(&loop.findings);
    *stopped_by = loop.stop_signal;
    return ok;
}
