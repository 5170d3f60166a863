// Images of bytes, [height, width, channels], and their files.
#ifndef GRADCC_RUNTIME_DATA_IMAGE_H
#define GRADCC_RUNTIME_DATA_IMAGE_H

#include "runtime/core/error.h"

#include <stddef.h>
#include <stdint.h>

// Pillow refuses a file of more pixels than this, too.
enum { GC_MAX_PIXELS = 178956970 };

// Starts zeroed. It keeps its memory from one use to the next; a view of another's pixels has none.
typedef struct {
    int height, width, channels;
    uint8_t *pixels;
    size_t capacity;
} GcImage;

static inline size_t gc_image_bytes(const GcImage *image) {
    return (size_t)image->height * (size_t)image->width * (size_t)image->channels;
}

// Gives the image this shape. Its pixels are then undefined.
bool gc_image_shape(GcImage *image, int64_t height, int64_t width, int channels, GcError *error);
void gc_image_free(GcImage *image);

// Reads a JPEG or PNG file, whatever its name, as Pillow's convert("RGB") gives it.
bool gc_image_read(GcImage *image, const char *path, GcError *error);
// The bytes of a PNG file, which the caller frees. The image has one channel or three.
bool gc_image_encode_png(const GcImage *image, uint8_t **bytes, size_t *size, GcError *error);

#endif
