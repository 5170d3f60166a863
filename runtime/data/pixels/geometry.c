#include "runtime/data/pixels/pixels.h"

#include <math.h>
#include <string.h>

static uint8_t *pixel_at(const GcImage *image, int64_t y, int64_t x) {
    return image->pixels + (y * image->width + x) * image->channels;
}

// Images of more than three channels repeat the fill.
static inline void put_pixel(uint8_t *out, const uint8_t *in, const uint8_t fill[3], int channels) {
    if (channels == 1)
        *out = in ? *in : *fill;
    else if (channels == 3)
        memcpy(out, in ? in : fill, 3);
    else
        for (int c = 0; c < channels; c++)
            out[c] = in ? in[c] : fill[c % 3];
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}

// The place inside that stands for `at`, or -1 for the fill.
static int64_t padded_place(int64_t at, int64_t size, GcPadding padding) {
    if (at >= 0 && at < size)
        return at;
    if (padding == GC_PAD_CONSTANT)
        return -1;
    if (padding == GC_PAD_EDGE || size == 1)
        return clamp(at, 0, size - 1);
    bool repeats_edge = padding == GC_PAD_SYMMETRIC;
    int64_t period = 2 * (size - !repeats_edge), phase = (at % period + period) % period;
    return phase < size ? phase : period - phase - repeats_edge;
}

bool gc_crop(GcImage *result, const GcImage *image, GcWindow window, GcPadding padding,
             const uint8_t fill[3], GcError *error) {
    int channels = image->channels;
    if (!gc_image_shape(result, window.height, window.width, channels, error))
        return false;
    int64_t inside = clamp(-window.left, 0, window.width);
    int64_t outside = clamp((int64_t)image->width - window.left, inside, window.width);
    for (int y = 0; y < window.height; y++) {
        int64_t row = padded_place((int64_t)window.top + y, image->height, padding);
        for (int64_t x = 0; x < window.width;) {
            if (row >= 0 && x == inside && outside > inside) {
                memcpy(pixel_at(result, y, x), pixel_at(image, row, window.left + x),
                       (size_t)(outside - inside) * (size_t)channels);
                x = outside;
                continue;
            }
            int64_t column = padded_place(window.left + x, image->width, padding);
            put_pixel(pixel_at(result, y, x++),
                      row < 0 || column < 0 ? NULL : pixel_at(image, row, column), fill, channels);
        }
    }
    return true;
}

bool gc_flip(GcImage *result, const GcImage *image, bool horizontally, GcError *error) {
    int height = image->height, width = image->width, channels = image->channels;
    if (!gc_image_shape(result, height, width, channels, error))
        return false;
    for (int y = 0; y < height; y++) {
        uint8_t *out = pixel_at(result, y, 0);
        const uint8_t *in = pixel_at(image, y, width);
        if (!horizontally)
            memcpy(out, pixel_at(image, height - 1 - y, 0), (size_t)width * (size_t)channels);
        for (int x = 0; horizontally && x < width; x++, out += channels) {
            in -= channels;
            put_pixel(out, in, in, channels);
        }
    }
    return true;
}

// With 16 fractional bits.
static int64_t to_fixed(double value) {
    return (int64_t)floor(fmin(fmax(value, -5e5), 5e5) * 65536 + 0.5);
}

static void warp_nearest(GcImage *result, const GcImage *image, const double m[6],
                         const uint8_t fill[3]) {
    int64_t left_x = to_fixed(m[2] + m[0] / 2 + m[1] / 2), step_x = to_fixed(m[0]);
    int64_t left_y = to_fixed(m[5] + m[3] / 2 + m[4] / 2), step_y = to_fixed(m[3]);
    int height = image->height, width = image->width, channels = image->channels;
    uint8_t *out = result->pixels;
    for (int y = 0; y < height; y++, left_x += to_fixed(m[1]), left_y += to_fixed(m[4]))
        for (int x = 0; x < width; x++, out += channels) {
            int64_t column = (left_x + x * step_x) >> 16, row = (left_y + x * step_y) >> 16;
            bool inside = column >= 0 && column < width && row >= 0 && row < height;
            put_pixel(out, inside ? pixel_at(image, row, column) : NULL, fill, channels);
        }
}

static void sample_bilinear(uint8_t *out, const GcImage *image, double x, double y) {
    double left = floor(x), top = floor(y);
    int64_t x0 = clamp((int64_t)left, 0, image->width - 1);
    int64_t x1 = clamp((int64_t)left + 1, 0, image->width - 1);
    int64_t y0 = clamp((int64_t)top, 0, image->height - 1);
    int64_t y1 = clamp((int64_t)top + 1, 0, image->height - 1);
    const uint8_t *a = pixel_at(image, y0, x0), *b = pixel_at(image, y0, x1);
    const uint8_t *c = pixel_at(image, y1, x0), *d = pixel_at(image, y1, x1);
    for (int i = 0; i < image->channels; i++) {
        double above = a[i] + (b[i] - a[i]) * (x - left), below = c[i] + (d[i] - c[i]) * (x - left);
        out[i] = (uint8_t)(above + (below - above) * (y - top));
    }
}

bool gc_warp(GcImage *result, const GcImage *image, const double matrix[6], GcFilter filter,
             const uint8_t fill[3], GcError *error) {
    if (!gc_image_shape(result, image->height, image->width, image->channels, error))
        return false;
    if (filter == GC_NEAREST) {
        warp_nearest(result, image, matrix, fill);
        return true;
    }
    for (int row = 0; row < image->height; row++)
        for (int column = 0; column < image->width; column++) {
            double x = matrix[0] * (column + 0.5) + matrix[1] * (row + 0.5) + matrix[2];
            double y = matrix[3] * (column + 0.5) + matrix[4] * (row + 0.5) + matrix[5];
            uint8_t *out = pixel_at(result, row, column);
            if (x >= 0 && x < image->width && y >= 0 && y < image->height)
                sample_bilinear(out, image, x - 0.5, y - 0.5);
            else
                put_pixel(out, NULL, fill, image->channels);
        }
    return true;
}

void gc_paint(GcImage *image, GcWindow window, const uint8_t fill[3]) {
    for (int y = window.top; y < window.top + window.height; y++)
        for (int x = window.left; x < window.left + window.width; x++)
            put_pixel(pixel_at(image, y, x), NULL, fill, image->channels);
}
