// Operations on images, which give Pillow's bytes. The result is never the input.
#ifndef GRADCC_RUNTIME_DATA_PIXELS_PIXELS_H
#define GRADCC_RUNTIME_DATA_PIXELS_PIXELS_H

#include "runtime/core/split.h"
#include "runtime/data/image.h"

typedef struct {
    int top, left, height, width;
} GcWindow;

// ---- resize.c

// Of the window alone, which lies inside the image. `scratch` is overwritten.
bool gc_resize(GcImage *result, const GcImage *image, GcWindow window, int height, int width,
               GcFilter filter, GcImage *scratch, GcError *error);

// ---- geometry.c

// The window may reach past the image.
bool gc_crop(GcImage *result, const GcImage *image, GcWindow window, GcPadding padding,
             const uint8_t fill[3], GcError *error);
bool gc_flip(GcImage *result, const GcImage *image, bool horizontally, GcError *error);
// `matrix` takes a place (x, y, 1) in the result to one in the image. Nearest or bilinear.
bool gc_warp(GcImage *result, const GcImage *image, const double matrix[6], GcFilter filter,
             const uint8_t fill[3], GcError *error);
// In place.
void gc_paint(GcImage *image, GcWindow window, const uint8_t fill[3]);

// ---- colour.c

bool gc_is_grey(const GcImage *image);
bool gc_to_grey(GcImage *result, const GcImage *image, int channels, GcError *error);

typedef enum { GC_BRIGHTNESS, GC_CONTRAST, GC_SATURATION, GC_HUE, GC_ADJUSTMENTS } GcAdjustment;
// In place. The hue moves by a share of its circle; the others are scaled.
void gc_adjust(GcImage *image, GcAdjustment adjustment, double amount);

#endif
