// --resume: takes a stored run's folder, and refuses whatever would make it another run.
#ifndef GRADCC_RUNTIME_PROGRAM_RESUME_H
#define GRADCC_RUNTIME_PROGRAM_RESUME_H

#include "runtime/program/trainer.h"

// Leaves the trainer ready for the loop, and the folder's files as they were.
bool gc_resume_run(GcTrainer *trainer, GcError *error);

#endif
