// The `train` command: sets up a new run or restores a stored one, and hands it to the loop.
// Whatever can be refused is refused before a file is written.
#ifndef GRADCC_RUNTIME_PROGRAM_TRAIN_H
#define GRADCC_RUNTIME_PROGRAM_TRAIN_H

#include "runtime/program/options.h"

// `stopped_by` gets the number of the signal that ended the run early, or 0.
bool gc_train_command(const GcModel *model, const GcOptions *options, int *stopped_by,
                      GcError *error);

#endif
