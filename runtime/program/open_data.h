// Opens the data that the command line and the model file name.
#ifndef GRADCC_RUNTIME_PROGRAM_OPEN_DATA_H
#define GRADCC_RUNTIME_PROGRAM_OPEN_DATA_H

#include "runtime/data/data.h"
#include "runtime/program/options.h"

// `stored` is the metadata of the checkpoint to resume or the weights to score, or null.
GcDataRequest gc_data_request(const GcOptions *options, json_t *stored);
// Prints any note. Close the data even on failure.
bool gc_open_data(GcData *data, const GcModel *model, const GcOptions *options, json_t *stored,
                  GcError *error);

#endif
