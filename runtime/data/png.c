#include "runtime/data/codecs.h"
#include "runtime/io/parts.h"

#ifdef GC_WITHOUT_PNG

bool gc_decode_png(GcImage *image, FILE *file, GcError *error) {
    (void)image, (void)file;
    return GC_FAIL(error, GC_LACKS("png", "libpng-dev"));
}

bool gc_image_encode_png(const GcImage *image, uint8_t **bytes, size_t *size, GcError *error) {
    (void)image;
    *bytes = NULL;
    *size = 0;
    return GC_FAIL(error, GC_LACKS("png", "libpng-dev"));
}

#else

#include <png.h>
#include <stdlib.h>

static void give_up(png_structp png, png_const_charp text) {
    gc_error_set(png_get_error_ptr(png), "it is corrupt (%s)", text);
    png_longjmp(png, 1);
}

static void ignore(png_structp png, png_const_charp text) {
    (void)png, (void)text;
}

// Pillow clips 16-bit grey to 255, where it keeps the high byte of every other kind.
static void clip_to_bytes(GcImage *image) {
    image->channels = 3;
    for (size_t i = 0, count = gc_image_bytes(image); i < count; i++)
        image->pixels[i] = image->pixels[2 * i] ? UINT8_MAX : image->pixels[2 * i + 1];
}

static bool decode(png_structp png, png_infop info, GcImage *image, FILE *file, GcError *error) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_init_io(png, file);
    png_read_info(png, info);
    bool clips =
        png_get_bit_depth(png, info) == 16 && png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY;
    if (!gc_image_shape(image, png_get_image_height(png, info), png_get_image_width(png, info),
                        clips ? 6 : 3, error))
        return false;
    png_set_expand(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    if (!clips)
        png_set_strip_16(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t row_bytes = (size_t)image->width * (size_t)image->channels;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + (size_t)y * row_bytes, NULL);
    if (clips)
        clip_to_bytes(image);
    return true;
}

bool gc_decode_png(GcImage *image, FILE *file, GcError *error) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, give_up, ignore);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    bool ok = info ? decode(png, info, image, file, error) : GC_FAIL(error, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

bool gc_image_encode_png(const GcImage *image, uint8_t **bytes, size_t *size, GcError *error) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)image->width,
                     .height = (png_uint_32)image->height,
                     .format = image->channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
    *size = PNG_IMAGE_PNG_SIZE_MAX(png);
    *bytes = malloc(*size);
    if (*bytes && png_image_write_to_memory(&png, *bytes, size, 0, image->pixels, 0, NULL))
        return true;
    gc_error_set(error, "cannot make a PNG file: %s", *bytes ? png.message : "out of memory");
    free(*bytes);
    *bytes = NULL;
    return false;
}

#endif
