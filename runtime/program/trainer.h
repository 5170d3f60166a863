// What `train` holds while it runs, and what new and resumed runs do alike before their first step.
#ifndef GRADCC_RUNTIME_PROGRAM_TRAINER_H
#define GRADCC_RUNTIME_PROGRAM_TRAINER_H

#include "runtime/data/data.h"
#include "runtime/program/folder.h"
#include "runtime/program/options.h"
#include "runtime/program/report.h"

typedef struct {
    const GcModel *model;
    const GcOptions *options;
    GcContext context;
    GcData data;
    GcRun run;
    int64_t last_step; // of this invocation, in batches

    GcFolder folder; // the leader's only
    GcReport report;
} GcTrainer;

static inline int64_t gc_count_or(GcNumber number, int64_t otherwise) {
    return number.given ? number.count : otherwise;
}

static inline int64_t gc_batches_per_epoch(const GcTrainer *trainer) {
    return gc_batch_count(trainer->data.train.length, trainer->model->train_batch);
}

// How many optimizer steps the run's first `batches` hold.
int64_t gc_updates_in(const GcTrainer *trainer, int64_t batches);

// The new run that the model file, the options and the data describe.
bool gc_trainer_describe(const GcTrainer *trainer, GcRun *run, GcError *error);
bool gc_trainer_create_context(GcTrainer *trainer, GcError *error);
// Sets the clock, decides where this invocation stops, and refuses what could not get there.
bool gc_trainer_plan(GcTrainer *trainer, GcError *error);
// Gives a GPU its data, tiles and state. On the CPU it does nothing.
bool gc_trainer_prepare_gpu(GcTrainer *trainer, GcError *error);
bool gc_trainer_save_checkpoint(const GcTrainer *trainer, GcError *error);

#endif
