// Operations that look at a pixel's neighbours, or at all the levels of a channel.
#include "runtime/data/pixels/pixels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEVELS = 256 };

static uint8_t clipped(double value) {
    return (uint8_t)(value < 0 ? 0 : value > UINT8_MAX ? UINT8_MAX : value);
}

static void make_table(uint8_t table[LEVELS], const int64_t counts[LEVELS], GcEffect effect,
                       double amount) {
    int darkest = 0, brightest = UINT8_MAX;
    int64_t below = 0;
    while (darkest < brightest && !counts[darkest])
        darkest++;
    while (brightest > darkest && !counts[brightest])
        brightest--;
    for (int level = 0; level < brightest; level++)
        below += counts[level];
    int64_t step = below / UINT8_MAX, seen = step / 2;
    for (int level = 0; level < LEVELS; seen += counts[level++]) {
        double value = level;
        if (effect == GC_POSTERIZE)
            value = level >> (8 - (int)amount) << (8 - (int)amount);
        else if (effect == GC_SOLARIZE && level >= amount)
            value = UINT8_MAX - level;
        else if (effect == GC_AUTOCONTRAST && brightest > darkest)
            value =
                level * (255.0 / (brightest - darkest)) - darkest * (255.0 / (brightest - darkest));
        else if (effect == GC_EQUALIZE && step)
            value = floor((double)seen / (double)step);
        table[level] = clipped(value);
    }
}

static void map_levels(GcImage *image, GcEffect effect, double amount) {
    size_t channels = (size_t)image->channels, end = gc_image_bytes(image);
    uint8_t *pixels = image->pixels, table[LEVELS];
    for (size_t c = 0; c < channels; c++) {
        int64_t counts[LEVELS] = {0};
        for (size_t i = c; i < end; i += channels)
            counts[pixels[i]]++;
        make_table(table, counts, effect, amount);
        for (size_t i = c; i < end; i += channels)
            pixels[i] = table[pixels[i]];
    }
}

// Moves away from a mean of nine pixels in which the middle one counts five times. The border
// stays.
static void sharpen(GcImage *result, const GcImage *image, float amount) {
    ptrdiff_t across = image->channels, down = across * image->width;
    for (ptrdiff_t y = 1; y < image->height - 1; y++)
        for (ptrdiff_t i = y * down + across; i < (y + 1) * down - across; i++) {
            const uint8_t *in = image->pixels + i;
            int sum = 4 * *in;
            for (ptrdiff_t row = -down; row <= down; row += down)
                sum += in[row - across] + in[row] + in[row + across];
            int smooth = (2 * sum + 13) / 26;
            result->pixels[i] = clipped((float)smooth + amount * (float)(*in - smooth));
        }
}

bool gc_apply_effect(GcImage *result, const GcImage *image, GcEffect effect, double amount,
                     GcError *error) {
    if (!gc_image_shape(result, image->height, image->width, image->channels, error))
        return false;
    memcpy(result->pixels, image->pixels, gc_image_bytes(image));
    if (effect <= GC_HUE)
        gc_adjust(result, effect, amount);
    else if (effect == GC_SHARPNESS)
        sharpen(result, image, (float)amount);
    else
        map_levels(result, effect, amount);
    return true;
}

static void make_bell(float *weights, int radius, double sigma) {
    double sum = 0;
    for (int i = -radius; i <= radius; i++)
        sum += exp(-0.5 * (i / sigma) * (i / sigma));
    for (int i = -radius; i <= radius; i++)
        weights[i + radius] = (float)(exp(-0.5 * (i / sigma) * (i / sigma)) / sum);
}

bool gc_blur(GcImage *result, const GcImage *image, int radius_x, int radius_y, double sigma,
             GcImage *scratch, GcError *error) {
    GcWindow padded = {-radius_y, -radius_x, image->height + 2 * radius_y,
                       image->width + 2 * radius_x};
    if (!gc_crop(scratch, image, padded, GC_PAD_REFLECT, (const uint8_t[3]){0}, error) ||
        !gc_image_shape(result, image->height, image->width, image->channels, error))
        return false;
    size_t channels = (size_t)image->channels, wide = (size_t)padded.width * channels;
    size_t narrow = (size_t)image->width * channels;
    size_t taps_x = 2 * (size_t)radius_x + 1, taps_y = 2 * (size_t)radius_y + 1;
    float *column_sums = calloc(wide + narrow + taps_x + taps_y, sizeof(float));
    if (!column_sums)
        return GC_FAIL(error, "out of memory for blurring an image");
    float *sums = column_sums + wide, *across = sums + narrow, *down = across + taps_x;
    make_bell(across, radius_x, sigma);
    make_bell(down, radius_y, sigma);
    for (size_t y = 0; y < (size_t)image->height; y++) {
        memset(column_sums, 0, (wide + narrow) * sizeof(float));
        for (size_t tap = 0; tap < taps_y; tap++)
            for (size_t i = 0; i < wide; i++)
                column_sums[i] += down[tap] * (float)scratch->pixels[(y + tap) * wide + i];
        for (size_t tap = 0; tap < taps_x; tap++)
            for (size_t i = 0; i < narrow; i++)
                sums[i] += across[tap] * column_sums[i + tap * channels];
        for (size_t i = 0; i < narrow; i++)
            result->pixels[y * narrow + i] = clipped(sums[i] + 0.5);
    }
    free(column_sums);
    return true;
}
