// A run's output folder, locked for as long as the run holds it.
#ifndef GRADCC_RUNTIME_PROGRAM_FOLDER_H
#define GRADCC_RUNTIME_PROGRAM_FOLDER_H

#include "runtime/io/files.h"

typedef struct {
    GcPath path, weights, best, checkpoint, metrics, page;
    bool is_open;
    int descriptor;
} GcFolder;

// With no `out`, both use the numbered folders runs/MODEL-1, runs/MODEL-2...
// Release the folder even if they fail.

// Creates a folder, or takes one that holds no run's files.
bool gc_folder_claim_new(GcFolder *folder, const char *out, const char *model, GcError *error);
// Takes a folder that holds a checkpoint.
bool gc_folder_claim_existing(GcFolder *folder, const char *out, const char *model, GcError *error);
void gc_folder_release(GcFolder *folder);

#endif
