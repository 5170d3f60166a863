// Downloads a data set into torchvision's layout: ROOT/NAME/raw, each file beside its ".gz";
// or an archive in ROOT, beside the folder that it holds.
#ifndef GRADCC_DRIVER_FETCH_H
#define GRADCC_DRIVER_FETCH_H

#include "driver/datasets.h"
#include "support/session.h"

// Adds the files that are missing and never replaces one. A file appears whole and checked, or not
// at all. `mirror`, unless null, is the address of another ROOT, and the only one that is asked.
// Returns the folder that holds the files.
const char *fetch_dataset(Session *session, const Dataset *dataset, const char *root,
                          const char *mirror);

#endif
