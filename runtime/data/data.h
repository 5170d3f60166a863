// Opens a model's data: finds the files, reads them, and checks them against the model.
#ifndef GRADCC_RUNTIME_DATA_DATA_H
#define GRADCC_RUNTIME_DATA_DATA_H

#include "runtime/data/dataset.h"

#include <jansson.h>

// What the command line says of the data. Each is null or 0 unless given.
typedef struct {
    const char *path;
    const char *label, *drop, *fill; // of tables
    double holdout;
} GcDataOptions;

typedef struct {
    GcDataOptions options;
    json_t *stored;   // the metadata of the weights or checkpoint in use; may be null
    bool continues;   // with their data: to resume or to evaluate, rather than to start from them
    bool skips_train; // and so needs the test split
    int cpus;         // that the process may use
} GcDataRequest;

typedef struct {
    GcDataset train, test;
    json_t *classes;  // an array of names, by label; null if they have none
    json_t *metadata; // an object of strings, to store with weights and checkpoints
    bool absent;      // opening failed because there is no such data, rather than on a fault in it
} GcData;

// Close the data even if this fails.
bool gc_data_open(GcData *data, const GcModel *model, const GcDataRequest *request, GcError *error);
// How many threads the model runs on, or 0 on a GPU. They make samples between its calls, and
// the remaining CPUs do so all the time.
void gc_data_set_threads(GcData *data, int threads);
// Null if the class has no name.
const char *gc_class_name(const GcData *data, int label);
void gc_data_close(GcData *data);

#endif
