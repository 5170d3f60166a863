// A convolution's gradient by its weight is a matrix product whose depth is the band's output
// pixels. Its columns are the patch, as panels of each run of memory. By position, the pixels are
// counted through many small images at a time, so that a tap in the padding can be skipped.
#ifndef GRADCC_KERNELS_PATCHES_H
#define GRADCC_KERNELS_PATCHES_H

#include "phases.h"

typedef struct {
    PhaseAxis down, along;
    Border image;
    int outputs, run, panel;
    bool by_position;
} Patches;

// Where each of `count` pixels has its patch's corner, and its gradient.
INLINE void list_patches(Patches all, int images, int first, int count, size_t *corners,
                         size_t *lines) {
    int height = all.down.targets, width = all.along.targets;
    size_t pixel = (size_t)all.image.channels, line = all.image.padded_width * pixel;
    size_t outputs = (size_t)all.outputs;
    Grid patches = {height, width, all.image.padded_height * line, all.down.stride * line,
                    all.along.stride * pixel};
    Grid gradients = {height, width, outputs * height * width, outputs * width, outputs};
    list_offsets(corners, all.by_position ? images_innermost(patches, images) : patches, first,
                 count, 1);
    list_offsets(lines, all.by_position ? images_innermost(gradients, images) : gradients, first,
                 count, 1);
}

// From a patch's corner to one of its panels. It wraps round where that lies before the corner.
INLINE size_t panel_start(Patches all, int panel) {
    int panels = DIVIDE_UP(all.run, all.panel), channels = all.image.channels;
    int element = panel / panels * all.run + panel % panels * all.panel, tap = element / channels;
    int y = tap / all.along.taps * all.down.dilation - all.down.padding + all.image.top;
    int x = tap % all.along.taps * all.along.dilation - all.along.padding + all.image.left;
    return (size_t)(((ptrdiff_t)y * all.image.padded_width + x) * channels + element % channels);
}

INLINE bool panel_is_padding(Patches all, int panel, int position) {
    int tap = panel / DIVIDE_UP(all.run, all.panel);
    int y =
        position / all.along.targets * all.down.stride + tap / all.along.taps * all.down.dilation;
    int x =
        position % all.along.targets * all.along.stride + tap % all.along.taps * all.along.dilation;
    return all.by_position && !(is_within(y - all.down.padding, all.image.height) &&
                                is_within(x - all.along.padding, all.image.width));
}

#endif
