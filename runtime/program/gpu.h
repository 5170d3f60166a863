// What a command does for a GPU before its first batch. The model must have an accelerator.
#ifndef GRADCC_RUNTIME_PROGRAM_GPU_H
#define GRADCC_RUNTIME_PROGRAM_GPU_H

#include "runtime/data/dataset.h"
#include "runtime/program/report.h"

// Keeps the data on the GPU if it fits, and otherwise says that it is streamed. `role` is
// "training" or "test".
bool gc_hold_data(const GcModel *model, const GcContext *context, const GcDataset *dataset,
                  const char *role, GcReport *report, GcError *error);

// Takes the tiles that --tune chose for this program on this kind of GPU, if it has been run.
void gc_use_tuned_tiles(const GcModel *model, const GcContext *context, GcReport *report);

// Times the variants on `dataset`, then uses and stores the fastest. Put the state again
// afterwards.
bool gc_tune(const GcModel *model, const GcContext *context, GcDataset *dataset, GcReport *report,
             GcError *error);

#endif
