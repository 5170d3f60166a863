#include "runtime/data/image.h"

#include "runtime/data/codecs.h"
#include "runtime/io/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool gc_image_shape(GcImage *image, int64_t height, int64_t width, int channels, GcError *error) {
    if (height < 1 || width < 1 || height > GC_MAX_PIXELS / width)
        return GC_FAIL(error, "an image of %" PRId64 "x%" PRId64 " pixels is %s", height, width,
                       height < 1 || width < 1 ? "empty" : "past the limit of 178,956,970");
    size_t bytes = (size_t)height * (size_t)width * (size_t)channels;
    if (bytes > image->capacity) {
        gc_image_free(image);
        image->pixels = malloc(bytes);
        if (!image->pixels)
            return GC_FAIL(error, "out of memory for an image of %zu bytes", bytes);
        image->capacity = bytes;
    }
    image->height = (int)height;
    image->width = (int)width;
    image->channels = channels;
    return true;
}

void gc_image_free(GcImage *image) {
    if (image->capacity)
        free(image->pixels);
    *image = (GcImage){0};
}

static bool decode(GcImage *image, FILE *file, GcError *error) {
    unsigned char start[4] = {0};
    size_t count = fread(start, 1, sizeof start, file);
    if (ferror(file) || fseek(file, 0, SEEK_SET) != 0)
        return GC_FAIL(error, "it is not a readable file");
    if (memcmp(start, "\xff\xd8\xff", 3) == 0)
        return gc_decode_jpeg(image, file, error);
    if (memcmp(start, "\x89PNG", 4) == 0)
        return gc_decode_png(image, file, error);
    return GC_FAIL(error, count ? "it is neither a JPEG nor a PNG file; convert it or remove it"
                                : "it is empty");
}

bool gc_image_read(GcImage *image, const char *path, GcError *error) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return gc_fail_on_file(error, "open", path);
    GcError cause;
    bool ok = decode(image, file, &cause);
    fclose(file);
    return ok || GC_FAIL(error, "cannot read the image %s: %s", path, cause.text);
}
