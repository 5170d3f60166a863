// Where the samples of one split come from.
#ifndef GRADCC_IR_SPLIT_H
#define GRADCC_IR_SPLIT_H

#include "ir/graph.h"

typedef struct {
    bool present;
    const char *dataset; // torchvision's class, "MNIST"; null if only --data can name the data
    const char *root;
    bool train_files; // the data set's `train` argument
    bool download;
    int batch_size;
    bool shuffle, drop_last;
} Split;

#endif
