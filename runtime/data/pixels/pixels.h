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

// In place, for ColorJitter's four. The hue moves by a share of its circle; the others are scaled.
void gc_adjust(GcImage *image, GcEffect effect, double amount);

// ---- filters.c

// The amount of GC_POSTERIZE is the bits to keep, and of GC_SOLARIZE the first level to invert.
bool gc_apply_effect(GcImage *result, const GcImage *image, GcEffect effect, double amount,
                     GcError *error);
bool gc_blur(GcImage *result, const GcImage *image, int radius_x, int radius_y, double sigma,
             GcImage *scratch, GcError *error);

#endif
