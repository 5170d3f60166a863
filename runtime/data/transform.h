// Applies a split's transforms to one image.
#ifndef GRADCC_RUNTIME_DATA_TRANSFORM_H
#define GRADCC_RUNTIME_DATA_TRANSFORM_H

#include "runtime/core/split.h"
#include "runtime/data/image.h"

// One thread's. Starts zeroed.
typedef struct {
    GcImage image; // a view: of the caller's pixels at first, then of a buffer's
    GcImage buffers[3];
} GcEasel;

// A buffer that does not hold the image. Fill it, then show it.
GcImage *gc_easel_spare(GcEasel *easel);
void gc_easel_show(GcEasel *easel, const GcImage *image);
void gc_easel_free(GcEasel *easel);

// How many of the first transforms leave nothing to chance.
int gc_steady_transforms(const GcTransform *transforms, int count);

// Applies those from `first` to `end`. Each one's draws follow from `key` and its place alone.
// With no key, a random crop takes the middle and the other random transforms do nothing.
bool gc_transform(GcEasel *easel, const GcTransform *transforms, int first, int end,
                  const uint64_t *key, GcError *error);

// The shape that the transform gives an image of this shape. A size of 0 is one that is not known.
GcImage gc_transformed_shape(const GcTransform *transform, GcImage shape);

#endif
