// The training program around one model.
#ifndef GRADCC_RUNTIME_PROGRAM_PROGRAM_H
#define GRADCC_RUNTIME_PROGRAM_PROGRAM_H

#include "runtime/core/model.h"

// Returns the exit status: 0; 1 for a fault in the input or a diverged run; 2 for wrong usage; or
// 128 plus the number of the signal that made it save and stop.
int gc_program_main(const GcModel *model, int argc, char **argv);

#endif
