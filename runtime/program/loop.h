// The training loop: steps, evaluation and saving, from wherever the run stands to where it stops.
#ifndef GRADCC_RUNTIME_PROGRAM_LOOP_H
#define GRADCC_RUNTIME_PROGRAM_LOOP_H

#include "runtime/io/dataset.h"
#include "runtime/program/folder.h"
#include "runtime/program/report.h"

typedef struct {
    const GcModel *model;
    GcContext context;
    GcRun run;
    int64_t last_step; // of this invocation

    GcDataset train, test;
    int64_t train_length, test_length; // samples in a pass; 0 if there is no test split

    GcFolder folder;
    GcReport report;
} GcTrainer;

// SIGINT, SIGTERM and SIGHUP make it save and return; `stopped_by` then gets the signal's number.
// If it fails, the folder keeps its last good checkpoint.
bool gc_train_loop(GcTrainer *trainer, int *stopped_by, GcError *error);

#endif
