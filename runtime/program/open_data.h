// Opens the data that the command line and the model file name.
#ifndef GRADCC_RUNTIME_PROGRAM_OPEN_DATA_H
#define GRADCC_RUNTIME_PROGRAM_OPEN_DATA_H

#include "runtime/data/data.h"
#include "runtime/program/options.h"

// `checkpoint` is the metadata of the one being resumed, or null. Close the data even on failure.
bool gc_open_data(GcData *data, const GcModel *model, const GcOptions *options, json_t *checkpoint,
                  GcError *error);

#endif
