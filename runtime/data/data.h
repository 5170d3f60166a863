// Opens a model's data: finds the files, reads them, and checks them against the model.
#ifndef GRADCC_RUNTIME_DATA_DATA_H
#define GRADCC_RUNTIME_DATA_DATA_H

#include "runtime/data/dataset.h"
#include "runtime/data/record.h"

typedef struct {
    GcDataOptions options;
    json_t *stored;      // the metadata of the checkpoint to resume or the weights to use, or null
    bool skips_train;    // and so needs the test split
    int cpus;            // that the process may use
    int64_t cache_bytes; // for keeping decoded images, in both splits together
} GcDataRequest;

typedef struct {
    GcDataset train, test;
    json_t *classes;  // an array of names, by label; null if they have none
    json_t *metadata; // an object of strings, to store with weights and checkpoints
    json_t *ids;      // of the inputs: the name of their column and then each row's; may be null
    bool absent;      // opening failed because there is no such data, rather than on a fault in it
    GcError note;     // for the user; empty if there is none
} GcData;

// Close the data even if this fails.
bool gc_data_open(GcData *data, const GcModel *model, const GcDataRequest *request, GcError *error);
// For `predict`: the first of the paths, and any images after it, become the test split. Tells
// how many paths it took.
bool gc_data_open_inputs(GcData *data, const GcModel *model, const GcDataRequest *request,
                         char *const *paths, int count, int *taken, GcError *error);
// How many threads the model runs on, or 0 on a GPU. They make samples between its calls, and
// the remaining CPUs do so all the time.
void gc_data_set_threads(GcData *data, int threads);
// Null if the class has no name.
const char *gc_class_name(const GcData *data, int label);
void gc_data_close(GcData *data);

#endif
