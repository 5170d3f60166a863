// Where a model's samples come from, and what they are.
#ifndef GRADCC_RUNTIME_CORE_SPLIT_H
#define GRADCC_RUNTIME_CORE_SPLIT_H

#include <stdbool.h>
#include <stdint.h>

// What the model's outputs say of a sample.
typedef enum {
    GC_CLASSIFY,    // the largest is its class
    GC_BINARY,      // the only one is a logit or a probability; its class is 0 or 1
    GC_REGRESS,     // the only one estimates its label, which is a float
    GC_RECONSTRUCT, // they are compared with the sample itself; it needs no label
} GcTask;

typedef struct {
    bool present;
    const char *dataset; // torchvision's class, "MNIST"; null if only --data can name the data
    const char *root;
    bool train_files; // train-*, not t10k-*
    bool shuffle, drop_last;
} GcSplit;

#endif
