// What is known of torchvision's data sets without their files.
#ifndef GRADCC_RUNTIME_DATA_KNOWN_SETS_H
#define GRADCC_RUNTIME_DATA_KNOWN_SETS_H

#include <jansson.h>

typedef struct GcKnownSet {
    const char *name;       // torchvision's class
    const char *folders[2]; // under the root: torchvision's, and another or null
    const char *example;    // a file in the first
    int side, channels, classes, train_samples, test_samples;
    const char *class_names; // each ends with a bar; null if only its files have them
} GcKnownSet;

// Null if there is none of that name, or no name.
const GcKnownSet *gc_known_set(const char *name);
// A new array, or null.
json_t *gc_known_classes(const GcKnownSet *set);

#endif
