#include "runtime/data/pixels/pixels.h"

#include <math.h>
#include <string.h>

static size_t pixel_count(const GcImage *image) {
    return (size_t)image->height * (size_t)image->width;
}

// ITU-R 601's weights.
static inline uint8_t luma(const uint8_t *pixel, int channels) {
    return channels < 3
               ? pixel[0]
               : (uint8_t)((19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 0x8000) >> 16);
}

bool gc_is_grey(const GcImage *image) {
    const uint8_t *pixel = image->pixels;
    for (size_t left = pixel_count(image); image->channels == 3 && left; left--, pixel += 3)
        if (pixel[0] != pixel[1] || pixel[0] != pixel[2])
            return false;
    return true;
}

bool gc_to_grey(GcImage *result, const GcImage *image, int channels, GcError *error) {
    if (!gc_image_shape(result, image->height, image->width, channels, error))
        return false;
    const uint8_t *in = image->pixels;
    uint8_t *out = result->pixels;
    int step = image->channels;
    for (size_t left = pixel_count(image); left; left--, in += step, out += channels) {
        out[0] = luma(in, step);
        if (channels == 3)
            out[1] = out[2] = out[0];
    }
    return true;
}

static inline uint8_t blend(int base, int value, float amount) {
    int mixed = (int)((float)base + amount * (float)(value - base));
    return (uint8_t)(mixed < 0 ? 0 : mixed > UINT8_MAX ? UINT8_MAX : mixed);
}

static void blend_with_level(GcImage *image, int level, float amount) {
    uint8_t *pixels = image->pixels;
    for (size_t i = 0, count = gc_image_bytes(image); i < count; i++)
        pixels[i] = blend(level, pixels[i], amount);
}

static int mean_luma(const GcImage *image) {
    uint64_t sum = 0;
    for (size_t i = 0; i < pixel_count(image); i++)
        sum += luma(image->pixels + i * (size_t)image->channels, image->channels);
    return (int)((double)sum / (double)pixel_count(image) + 0.5);
}

static inline uint8_t rounded(double value) {
    return (uint8_t)(((int)(2 * value) + 1) / 2);
}

// Through hue, saturation and value of a byte each, which loses a little even with no shift.
static void shift_hue(uint8_t *rgb, uint8_t shift) {
    int r = rgb[0], g = rgb[1], b = rgb[2];
    int most = r > g ? r : g, least = r < g ? r : g;
    most = b > most ? b : most;
    least = b < least ? b : least;
    if (most == least)
        return;
    float span = (float)(most - least);
    float lacks_r = (float)(most - r) / span, lacks_g = (float)(most - g) / span;
    float lacks_b = (float)(most - b) / span;
    float sixths = r == most   ? lacks_b - lacks_g
                   : g == most ? (float)(2.0 + lacks_r - lacks_b)
                               : (float)(4.0 + lacks_g - lacks_r);
    double turn = sixths / 6.0 + 1;
    uint8_t hue = (uint8_t)((int)((float)(turn >= 1 ? turn - 1 : turn) * 255.0) + shift);
    float saturation = (float)((int)(span / (float)most * 255.0) / 255.0);

    int sector = hue * 6 / 255;
    float along = (float)(hue * 6.0 / 255.0 - sector);
    uint8_t levels[] = {(uint8_t)most, rounded(most * (1.0 - saturation)),
                        rounded(most * (1.0 - saturation * along)),
                        rounded(most * (1.0 - saturation * (1.0 - along)))};
    enum { TOP, BOTTOM, FALLING, RISING };
    static const uint8_t sectors[6][3] = {{TOP, RISING, BOTTOM}, {FALLING, TOP, BOTTOM},
                                          {BOTTOM, TOP, RISING}, {BOTTOM, FALLING, TOP},
                                          {RISING, BOTTOM, TOP}, {TOP, BOTTOM, FALLING}};
    for (int c = 0; c < 3; c++)
        rgb[c] = levels[sectors[sector % 6][c]];
}

void gc_adjust(GcImage *image, GcEffect effect, double amount) {
    if (effect == GC_BRIGHTNESS || effect == GC_CONTRAST) {
        blend_with_level(image, effect == GC_CONTRAST ? mean_luma(image) : 0, (float)amount);
        return;
    }
    uint8_t *pixel = image->pixels;
    for (size_t left = image->channels == 3 ? pixel_count(image) : 0; left; left--, pixel += 3)
        if (effect == GC_HUE)
            shift_hue(pixel, (uint8_t)(int)(amount * 255));
        else
            for (int c = 0, grey = luma(pixel, 3); c < 3; c++)
                pixel[c] = blend(grey, pixel[c], (float)amount);
}
