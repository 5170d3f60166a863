// One split as a model reads it: in the order of an epoch, through the split's transforms.
#ifndef GRADCC_RUNTIME_DATA_DATASET_H
#define GRADCC_RUNTIME_DATA_DATASET_H

#include "runtime/core/model.h"
#include "runtime/data/image.h"

typedef struct GcSupply GcSupply;

// All zeros if there is no such split.
typedef struct {
    int32_t count;
    int64_t length;   // samples in one pass: fewer than `count` under drop_last
    int32_t *labels;  // by index
    int32_t *order;   // the indices, as the current pass visits them
    uint8_t *samples; // by index, if they are held just as the model takes them; else null
    size_t bytes;
    int32_t *places; // by index: the sample's number in its file, or if `in_rows` its row
    bool in_rows;
    bool is_labelled;
    int rank, ranks; // set them to have only one MPI rank's rows of each batch made
    GcSupply *supply;
} GcDataset;

// Starts a pass, at any place. Its order and its random transforms depend on the arguments alone.
void gc_dataset_start(GcDataset *dataset, uint64_t seed, int64_t epoch);
// Samples from place `first` of the pass: `most`, or fewer if the pass ends or that is more than a
// batch, and then whole batches. They last until the next call. Fails on a file it can't read.
bool gc_dataset_take(GcDataset *dataset, int64_t first, int64_t most, GcSamples *samples,
                     GcError *error);
// All the samples, for a GPU to hold. False if they are made as they are needed.
bool gc_dataset_whole(const GcDataset *dataset, GcSamples *samples);

// Tells data sets apart, wherever and however they are stored.
int64_t gc_dataset_crc32(const GcDataset *dataset);
// A sample as the model sees it, in one channel or three. Fails if it is no picture.
bool gc_dataset_picture(GcDataset *dataset, int32_t index, GcImage *picture, GcError *error);
// The file that holds just this sample, or null.
const char *gc_dataset_file(const GcDataset *dataset, int32_t index);

void gc_dataset_free(GcDataset *dataset);

#endif
