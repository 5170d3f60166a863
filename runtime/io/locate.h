// Finds a split's pair of IDX files. Names match whatever their case and punctuation.
#ifndef GRADCC_RUNTIME_IO_LOCATE_H
#define GRADCC_RUNTIME_IO_LOCATE_H

#include "runtime/core/model.h"
#include "runtime/io/files.h"

typedef struct {
    GcPath images, labels;
} GcDataFiles;

// Both failures leave a message. GC_ABSENT means that the data set is there but has no such split.
typedef enum { GC_FOUND, GC_ABSENT, GC_LOCATE_FAILED } GcLocated;

// Reads a leading ~ as torchvision does: as the home folder of whoever runs the program.
GcPath gc_expand_home(const char *root);

// `data` is the --data option, or null for the split's own root.
GcLocated gc_locate_split(const GcSplit *split, const char *data, GcDataFiles *files,
                          GcError *error);

#endif
