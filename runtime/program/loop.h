// The training loop: steps, evaluation and saving, from wherever the run stands to where it stops.
#ifndef GRADCC_RUNTIME_PROGRAM_LOOP_H
#define GRADCC_RUNTIME_PROGRAM_LOOP_H

#include "runtime/program/trainer.h"

// SIGINT, SIGTERM and SIGHUP make it save and return; `stopped_by` then gets the signal's number.
// If it fails, the folder keeps its last good checkpoint.
bool gc_train_loop(GcTrainer *trainer, int *stopped_by, GcError *error);

#endif
