// Finding pixels. Convolutions read a copy with a border of zeros, so that their inner loops test
// no bounds.
#ifndef GRADCC_KERNELS_IMAGE_H
#define GRADCC_KERNELS_IMAGE_H

#include "team.h"

typedef struct {
    int height, width, channels;
    int top, left;
    int padded_height, padded_width;
} Border;

// Returns the band's images with their border, in `room` if they need one.
INLINE const float *pad_images(const float *images, Border border, float *room, Band band) {
    if (border.padded_height == border.height && border.padded_width == border.width)
        return images;
    size_t before = (size_t)border.left * border.channels;
    size_t inside = (size_t)border.width * border.channels;
    size_t pitch = (size_t)border.padded_width * border.channels;
    Range lines = share(band.team, band.rows * border.padded_height);
    for (int line = lines.begin; line < lines.end; line++) {
        int image = line / border.padded_height, y = line % border.padded_height - border.top;
        float *to = room + line * pitch;
        if (y < 0 || y >= border.height) {
            memset(to, 0, sizeof(float) * pitch);
            continue;
        }
        memset(to, 0, sizeof(float) * before);
        memcpy(to + before, images + (image * border.height + y) * inside, sizeof(float) * inside);
        memset(to + before + inside, 0, sizeof(float) * (pitch - before - inside));
    }
    team_sync(band.team);
    return room;
}

INLINE bool is_within(int at, int length) {
    return 0 <= at && at < length;
}

// Pixels counted through the images of a band, and where each lies in some other array.
typedef struct {
    int height, width;
    size_t image_stride, y_stride, x_stride;
} Grid;

// The same pixels, counted through all the images at one position before the next.
INLINE Grid images_innermost(Grid grid, int images) {
    return (Grid){grid.width, images, grid.y_stride, grid.x_stride, grid.image_stride};
}

// The offsets of `count` pixels from `first` on. The last is repeated up to a multiple of `unit`.
INLINE void list_offsets(size_t *offsets, Grid grid, int first, int count, int unit) {
    int line = first / grid.width, x = first % grid.width, i = 0;
    for (; i < count; line++, x = 0) {
        size_t start = line / grid.height * grid.image_stride + line % grid.height * grid.y_stride;
        for (; x < grid.width && i < count; x++)
            offsets[i++] = start + x * grid.x_stride;
    }
    for (; i % unit; i++)
        offsets[i] = offsets[i - 1];
}

// The cells of a window that starts at `start` which lie inside an axis of `length` pixels.
INLINE Range cells_inside(int start, int cells, int dilation, int padding, int length) {
    if (padding == 0)
        return (Range){0, cells};
    return (Range){DIVIDE_UP(max_int(-start, 0), dilation),
                   min_int(cells, DIVIDE_UP(length - start, dilation))};
}

// The windows whose extent covers the padded position `at`.
INLINE Range windows_over(int at, int extent, int stride, int windows) {
    return (Range){DIVIDE_UP(max_int(at - extent + 1, 0), stride),
                   min_int(at / stride + 1, windows)};
}

#endif
