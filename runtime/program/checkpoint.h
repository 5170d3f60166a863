// All that --resume needs: the whole state, and in the metadata what was run and how far it got.
// docs/file-formats.md describes the format. Every later release must read each version of it.
#ifndef GRADCC_RUNTIME_PROGRAM_CHECKPOINT_H
#define GRADCC_RUNTIME_PROGRAM_CHECKPOINT_H

#include "runtime/core/plateau.h"
#include "runtime/io/weights.h"
#include "runtime/program/tally.h"

enum { GC_NO_WEIGHTS = -1 };

typedef struct {
    int64_t epoch; // counted from 1; 0 until one is done
    double loss, accuracy;
} GcBest;

typedef struct {
    uint64_t seed;
    double lr_scale;
    int64_t epochs, threads, ranks, log_every;
    int64_t weights_crc32; // of the file given to --weights, or GC_NO_WEIGHTS
    int64_t train_samples, train_crc32;
    const char *tiles; // the accelerator's; null on the CPU. Once read, it points into the reader.

    int64_t step, epoch; // how many batches and epochs are done
    int64_t updates;     // the optimizer steps in those batches; not stored
    GcTally this_epoch;  // its `samples` is the position in the epoch
    GcTally unlogged;    // since the last row of metrics
    double seconds;      // spent on this epoch's steps
    GcBest best;
    GcPlateauState plateau;
} GcRun;

// A new object of strings, which includes those of `data`; null if there is no memory.
json_t *gc_checkpoint_metadata(const GcModel *model, const GcRun *run, json_t *data);

// The run comes first, since it says what context to create.
bool gc_checkpoint_read_run(const json_t *metadata, const char *path, GcRun *run, GcError *error);
// Fails, naming the difference, if another model or recipe wrote the checkpoint.
bool gc_checkpoint_read_state(const GcSafetensors *reader, const GcModel *model, char *state,
                              GcError *error);

#endif
