// Two passes, one along the rows and one down the columns, each rounded to bytes. The weights have
// 22 fractional bits. When shrinking, the filter widens by the scale, which is what antialiases.
#include "runtime/data/pixels/pixels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FRACTION_BITS = 22, HALF = 1 << (FRACTION_BITS - 1), STRIP = 256 };

static const double PI = 3.14159265358979323846;
static const double RADII[] = {
    [GC_LANCZOS] = 3, [GC_BILINEAR] = 1, [GC_BICUBIC] = 2, [GC_BOX] = 0.5, [GC_HAMMING] = 1};

static double sinc(double x) {
    return x == 0 ? 1 : sin(x * PI) / (x * PI);
}

static double weight_at(GcFilter filter, double offset) {
    double x = fabs(offset);
    if (filter == GC_BOX)
        return offset > -0.5 && offset <= 0.5;
    if (x >= RADII[filter])
        return 0;
    if (filter == GC_BILINEAR)
        return 1 - x;
    if (filter == GC_BICUBIC)
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    if (filter == GC_HAMMING)
        return x == 0 ? 1 : sinc(x) * (0.54F + 0.46F * cos(x * PI));
    return sinc(x) * sinc(x / 3);
}

// For each place of the result: its first input, how many it has, and their weights.
typedef struct {
    int32_t *numbers;
    size_t stride;
} Taps;

static Taps make_taps(int inputs, int outputs, GcFilter filter) {
    double scale = (double)inputs / outputs, widening = fmax(scale, 1), narrowing = 1 / widening;
    double radius = RADII[filter] * widening, nearest = scale / 2;
    Taps taps = {.stride = 2 * (size_t)ceil(radius) + 3};
    taps.numbers = calloc((size_t)outputs * taps.stride, sizeof(int32_t));
    for (int at = 0; taps.numbers && at < outputs; at++) {
        int32_t *tap = taps.numbers + (size_t)at * taps.stride;
        if (filter == GC_NEAREST) {
            memcpy(tap, (int32_t[]){(int32_t)fmin(nearest, inputs - 1), 1, 2 * HALF},
                   3 * sizeof *tap);
            nearest += scale;
            continue;
        }
        double centre = (at + 0.5) * scale, sum = 0;
        int first = (int)(centre - radius + 0.5), end = (int)(centre + radius + 0.5);
        tap[0] = first = first < 0 ? 0 : first;
        tap[1] = (end > inputs ? inputs : end) - first;
        for (int i = 0; i < tap[1]; i++)
            sum += weight_at(filter, (first + i - centre + 0.5) * narrowing);
        for (int i = 0; i < tap[1]; i++) {
            double weight = weight_at(filter, (first + i - centre + 0.5) * narrowing);
            weight = sum != 0 ? weight / sum : weight;
            tap[2 + i] = (int32_t)((weight < 0 ? -0.5 : 0.5) + weight * (2 * HALF));
        }
    }
    return taps;
}

static inline uint8_t to_byte(int32_t sum) {
    int32_t value = sum >> FRACTION_BITS;
    return (uint8_t)(value < 0 ? 0 : value > UINT8_MAX ? UINT8_MAX : value);
}

// Pixels that need not be a whole image.
typedef struct {
    const uint8_t *pixels;
    size_t row_bytes;
} Rows;

static void resize_colour_row(uint8_t *restrict out, const uint8_t *row, Taps taps, int width) {
    for (const int32_t *tap = taps.numbers; width--; tap += taps.stride, out += 3) {
        const uint8_t *in = row + 3 * (size_t)tap[0];
        int32_t red = HALF, green = HALF, blue = HALF;
        for (const int32_t *weight = tap + 2; weight < tap + 2 + tap[1]; weight++, in += 3) {
            red += *weight * in[0];
            green += *weight * in[1];
            blue += *weight * in[2];
        }
        out[0] = to_byte(red);
        out[1] = to_byte(green);
        out[2] = to_byte(blue);
    }
}

static void resize_row(uint8_t *restrict out, const uint8_t *row, Taps taps, int width,
                       size_t channels) {
    for (const int32_t *tap = taps.numbers; width--; tap += taps.stride)
        for (size_t c = 0; c < channels; c++) {
            const uint8_t *in = row + (size_t)tap[0] * channels + c;
            int32_t sum = HALF;
            for (int i = 0; i < tap[1]; i++, in += channels)
                sum += tap[2 + i] * *in;
            *out++ = to_byte(sum);
        }
}

static void resize_across(GcImage *result, Rows rows, Taps taps) {
    size_t row_bytes = (size_t)result->width * (size_t)result->channels;
    for (size_t y = 0; y < (size_t)result->height; y++) {
        uint8_t *out = result->pixels + y * row_bytes;
        const uint8_t *row = rows.pixels + y * rows.row_bytes;
        if (result->channels == 3)
            resize_colour_row(out, row, taps, result->width);
        else
            resize_row(out, row, taps, result->width, (size_t)result->channels);
    }
}

static void mix_rows(uint8_t *restrict out, Rows rows, const int32_t *tap, size_t count) {
    int32_t sums[STRIP];
    for (size_t x = 0; x < count; x++)
        sums[x] = HALF;
    for (int i = 0; i < tap[1]; i++) {
        const uint8_t *in = rows.pixels + (size_t)(tap[0] + i) * rows.row_bytes;
        int32_t weight = tap[2 + i];
        for (size_t x = 0; x < count; x++)
            sums[x] += weight * in[x];
    }
    for (size_t x = 0; x < count; x++)
        out[x] = to_byte(sums[x]);
}

static void resize_down(GcImage *result, Rows rows, Taps taps) {
    size_t row_bytes = (size_t)result->width * (size_t)result->channels;
    for (size_t y = 0; y < (size_t)result->height; y++)
        for (size_t x = 0; x < row_bytes; x += STRIP)
            mix_rows(result->pixels + y * row_bytes + x, (Rows){rows.pixels + x, rows.row_bytes},
                     taps.numbers + y * taps.stride, row_bytes - x < STRIP ? row_bytes - x : STRIP);
}

// Moves `rows` on to the result.
static bool resize_axis(GcImage *result, Rows *rows, GcWindow *size, int channels, bool across,
                        int outputs, GcFilter filter, GcError *error) {
    int *side = across ? &size->width : &size->height, inputs = *side;
    *side = outputs;
    if (!gc_image_shape(result, size->height, size->width, channels, error))
        return false;
    Taps taps = make_taps(inputs, outputs, filter);
    if (!taps.numbers)
        return GC_FAIL(error, "out of memory for resizing an image");
    (across ? resize_across : resize_down)(result, *rows, taps);
    free(taps.numbers);
    *rows = (Rows){result->pixels, (size_t)result->width * (size_t)channels};
    return true;
}

bool gc_resize(GcImage *result, const GcImage *image, GcWindow window, int height, int width,
               GcFilter filter, GcImage *scratch, GcError *error) {
    int channels = image->channels;
    Rows rows = {.row_bytes = (size_t)image->width * (size_t)channels};
    rows.pixels = image->pixels + (size_t)window.top * rows.row_bytes +
                  (size_t)window.left * (size_t)channels;
    bool across = width != window.width, down = height != window.height;
    if (!across || !down)
        return resize_axis(result, &rows, &window, channels, across, across ? width : height,
                           filter, error);
    // As Pillow 13 does; before it, the rows nearly always came first.
    across = !(height < window.height && window.height - height > 2 * (window.width - width));
    return resize_axis(scratch, &rows, &window, channels, across, across ? width : height, filter,
                       error) &&
           resize_axis(result, &rows, &window, channels, !across, across ? height : width, filter,
                       error);
}
