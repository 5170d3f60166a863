// The data sets that gradcc can download, with the addresses and checksums that torchvision uses.
#ifndef GRADCC_DRIVER_DATASETS_H
#define GRADCC_DRIVER_DATASETS_H

#include "support/arena.h"

enum { MAX_ADDRESSES = 2, DATASET_FILES = 4 };

typedef struct {
    const char
        *name; // once unpacked; it is published with ".gz" added. An archive has its whole name
    const char *md5; // of the gzip file
} DatasetFile;

typedef struct {
    const char *name;                     // torchvision's class
    const char *addresses[MAX_ADDRESSES]; // folders, tried in order; the rest are null
    DatasetFile files[DATASET_FILES];
    // For one that is a single archive, which is then its only file: the folder in that, and the
    // names in the folder that show it to be complete.
    const char *folder, *contents;
} Dataset;

// Letter case, hyphens and underscores do not count. Null if there is none of that name.
const Dataset *find_dataset(const char *name);

// "MNIST, FashionMNIST, ..."
const char *dataset_names(Arena *arena);

#endif
