#define _DEFAULT_SOURCE
#include "runtime/program/loop.h"

#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/core/tensor.h"
#include "runtime/program/evaluate.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <time.h>

// A step may take microseconds, so each call to the model runs many: enough to hide the cost of
// waking its threads, and few enough to keep the bar moving and answer a signal.
static const double SECONDS_PER_CALL = 0.05;
enum { MOST_STEPS_PER_CALL = 4096 };

typedef struct {
    GcTrainer *trainer;
    int64_t steps_per_call;
    int64_t checkpoint_step;
    GcError *error;
} Loop;

static volatile sig_atomic_t stop_signal;

static void note_signal(int number) {
    stop_signal = number;
}

static void catch_signals(void) {
    stop_signal = 0;
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, hangup;
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // not under nohup
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN); // Ctrl-C also ends the `tee` that we print to
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static bool diverged(const Loop *loop, const char *what) {
    return GC_FAIL(loop->error,
                   "training diverged at step %" PRId64 ": %s is not finite; try a lower --lr\n"
                   "note: %s still holds step %" PRId64,
                   loop->trainer->run.step, what, loop->trainer->folder.checkpoint.text,
                   loop->checkpoint_step);
}

static bool state_is_finite(const Loop *loop) {
    const GcTensor *bad = gc_find_non_finite(loop->trainer->model, loop->trainer->context.state);
    return !bad || diverged(loop, bad->name);
}

// The checkpoint goes last: once it is in place, all that it vouches for is on disk.
static bool save(Loop *loop) {
    GcTrainer *trainer = loop->trainer;
    const char *state = trainer->context.state;
    if (!gc_report_sync(&trainer->report, loop->error) ||
        !gc_weights_save(trainer->folder.weights.text, trainer->model, state, GC_STATE_DICT, NULL,
                         loop->error) ||
        !gc_checkpoint_save(trainer->folder.checkpoint.text, trainer->model, state, &trainer->run,
                            loop->error))
        return false;
    loop->checkpoint_step = trainer->run.step;
    return true;
}

static bool take_steps(Loop *loop, int64_t steps) {
    GcTrainer *trainer = loop->trainer;
    const GcModel *model = trainer->model;
    GcRun *run = &trainer->run;
    int64_t batch = model->train_batch, first = run->this_epoch.samples;
    GcSamples samples = gc_dataset_slice(&trainer->train, first,
                                         gc_min(steps * batch, trainer->train_length - first));
    GcBatchResult results[MOST_STEPS_PER_CALL];
    trainer->context.clock.step = (double)run->step;
    trainer->context.clock.epoch = (double)run->epoch;
    if (!gc_context_step(&trainer->context, model, &samples, results, loop->error))
        return false;

    for (int64_t i = 0; i * batch < samples.count; i++) {
        run->step++;
        if (!isfinite(results[i].loss))
            return diverged(loop, "the loss");
        int64_t rows = gc_min(batch, samples.count - i * batch);
        gc_tally_add(&run->this_epoch, model, &results[i], rows);
        gc_tally_add(&run->unlogged, model, &results[i], rows);
        if (run->step % run->log_every == 0) {
            gc_report_step(&trainer->report, run, results[i].lr);
            run->unlogged = (GcTally){0};
        }
    }
    return true;
}

static bool should_go_on(const GcTrainer *trainer) {
    return trainer->run.step < trainer->last_step && !stop_signal;
}

// Where the run will stop, in samples since its start.
static double last_sample(const GcTrainer *trainer) {
    int batch = trainer->model->train_batch;
    int64_t steps_per_epoch = gc_batch_count(trainer->train_length, batch);
    int64_t epochs = trainer->last_step / steps_per_epoch;
    return (double)(epochs * trainer->train_length + trainer->last_step % steps_per_epoch * batch);
}

// Runs to the end of the epoch, unless the run stops first.
static bool run_epoch(Loop *loop) {
    GcTrainer *trainer = loop->trainer;
    GcRun *run = &trainer->run;
    double mark = now();
    if (trainer->model->train.shuffle)
        gc_shuffle(trainer->train.order, trainer->train.count, run->seed, run->epoch);
    while (run->this_epoch.samples < trainer->train_length && should_go_on(trainer)) {
        int64_t before = run->step;
        if (!take_steps(loop, gc_min(loop->steps_per_call, trainer->last_step - run->step)))
            return false;
        double elapsed = now() - mark;
        mark += elapsed;
        run->seconds += elapsed;
        double fitting = (double)(run->step - before) * SECONDS_PER_CALL / fmax(elapsed, 1e-9);
        loop->steps_per_call = (int64_t)fmin(fmax(fitting, 1), MOST_STEPS_PER_CALL);
        gc_report_progress(&trainer->report, run, trainer->train_length, last_sample(trainer));
    }
    return true;
}

static bool finish_epoch(Loop *loop) {
    GcTrainer *trainer = loop->trainer;
    GcRun *run = &trainer->run;
    GcTally test = {0};
    if (trainer->test_length && !gc_evaluate(trainer->model, &trainer->context, &trainer->test,
                                             trainer->test_length, NULL, &test, loop->error))
        return false;
    if (!isfinite(test.loss))
        return diverged(loop, "the test loss");
    run->epoch++;
    gc_report_epoch(&trainer->report, run, trainer->test_length ? &test : NULL);
    run->this_epoch = (GcTally){0};
    run->seconds = 0;
    return true;
}

bool gc_train_loop(GcTrainer *trainer, int *stopped_by, GcError *error) {
    Loop loop = {.trainer = trainer,
                 .steps_per_call = 1,
                 .checkpoint_step = trainer->run.step,
                 .error = error};
    catch_signals();
    do {
        if (!run_epoch(&loop) || !gc_context_get_state(&trainer->context, trainer->model, error) ||
            !state_is_finite(&loop))
            return false;
        bool epoch_is_whole = trainer->run.this_epoch.samples == trainer->train_length;
        if ((epoch_is_whole && !finish_epoch(&loop)) || !save(&loop))
            return false;
    } while (should_go_on(trainer));
    *stopped_by = stop_signal;
    return true;
}
