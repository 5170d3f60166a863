// All that --resume needs: the whole state, and in the metadata what was run and how far it got.
// docs/file-formats.md describes the format. Every later release must read each version of it.
#ifndef GRADCC_RUNTIME_PROGRAM_CHECKPOINT_H
#define GRADCC_RUNTIME_PROGRAM_CHECKPOINT_H

#include "runtime/io/weights.h"
#include "runtime/program/tally.h"

enum { GC_NO_WEIGHTS = -1 };

typedef struct {
    uint64_t seed;
    double lr_scale;
    int64_t epochs, threads, log_every;
    int64_t weights_crc32; // of the file given to --weights, or GC_NO_WEIGHTS
    int64_t train_samples, train_crc32;
    const char *tiles; // the accelerator's; null on the CPU. Once read, it points into the reader.

    int64_t step, epoch; // how many are done
    GcTally this_epoch;  // its `samples` is the position in the epoch
    GcTally unlogged;    // since the last row of metrics
    double seconds;      // spent on this epoch's steps
} GcRun;

bool gc_checkpoint_save(const char *path, const GcModel *model, const char *state, const GcRun *run,
                        GcError *error);

// The run comes first, since it says what context to create.
bool gc_checkpoint_read_run(const GcSafetensors *reader, GcRun *run, GcError *error);
// Fails, naming the difference, if another model or recipe wrote the checkpoint.
bool gc_checkpoint_read_state(const GcSafetensors *reader, const GcModel *model, char *state,
                              GcError *error);

#endif
