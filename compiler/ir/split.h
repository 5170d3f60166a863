// Where the samples of one split come from.
#ifndef GRADCC_IR_SPLIT_H
#define GRADCC_IR_SPLIT_H

#include "../runtime/core/split.h"
#include "ir/graph.h"

typedef LIST(GcTransform) TransformList;

typedef struct {
    bool present;
    const char *dataset; // torchvision's class, "MNIST"; null if only --data can name the data
    const char *root;
    bool train_files; // the data set's `train` argument
    bool download;
    int batch_size;
    bool shuffle, drop_last;
    int classes; // as GcSplit's
    LIST(GcSubset) subsets;
    TransformList transforms;
} Split;

// A subset's bound, from an expression in which SCALAR_TRAIN_SAMPLES is the count that it divides.
// The expression is the bound's context.
GcBound split_bound(const Scalar *scalar);
// For reading the data inside the compiler.
GcSplit split_for_runtime(const Split *split);

#endif
