// One split in memory, as raw bytes, checked against the model that will read it.
#ifndef GRADCC_RUNTIME_IO_DATASET_H
#define GRADCC_RUNTIME_IO_DATASET_H

#include "runtime/data/dataset.h"
#include "runtime/io/locate.h"

// Free the data set even if this fails.
bool gc_dataset_load(GcDataset *dataset, const GcDataFiles *files, const GcModel *model,
                     GcError *error);

// How many samples one pass visits. Fails if drop_last leaves none.
bool gc_dataset_pass_length(const GcDataset *dataset, const GcSplit *split, int batch,
                            int64_t *length, GcError *error);
// `count` samples, from place `first` in the order.
GcSamples gc_dataset_slice(const GcDataset *dataset, int64_t first, int64_t count);

#endif
