// Finds a split's files. Names match whatever their case and punctuation.
#ifndef GRADCC_RUNTIME_IO_LOCATE_H
#define GRADCC_RUNTIME_IO_LOCATE_H

#include "runtime/core/model.h"
#include "runtime/io/names.h"

typedef enum { GC_IDX, GC_NPY, GC_NPZ, GC_CSV, GC_CLASS_FOLDERS, GC_CIFAR, GC_STL10 } GcFormat;

typedef struct {
    GcPath images, labels; // the second is empty unless labels have a file of their own
    GcFormat format;
    bool train;
    bool undivided; // the data has no splits, so either finds all of it. An .npz may have them.
    const struct GcKnownSet *known; // if the folder's name vouches for it
} GcDataFiles;

// Both failures leave a message. GC_ABSENT means that the data set is there but has no such split.
typedef enum { GC_FOUND, GC_ABSENT, GC_LOCATE_FAILED } GcLocated;

// Reads a leading ~ as torchvision does: as the home folder of whoever runs the program.
GcPath gc_expand_home(const char *root);

// `data` is the --data option, or null for the split's own root.
GcLocated gc_locate_split(const GcSplit *split, const char *data, GcDataFiles *files,
                          GcError *error);

// One file of many samples, with any labels beside it. False if its name is not that of one.
bool gc_locate_file(const char *path, GcDataFiles *files);

// Of the names of .npy files and of the arrays in an .npz.
typedef enum { GC_ANY_SPLIT, GC_TRAIN_SPLIT, GC_TEST_SPLIT } GcSplitName;
// How good a name the key is for that split's samples or labels; 0 if it is none.
int gc_array_name_fit(const char *key, GcSplitName split, bool labels);

#endif
